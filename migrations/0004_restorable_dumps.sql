-- Names the parameters of scopes(). pg_dump writes an unnamed one as `scopes.""`, which Postgres
-- cannot read back, so neither a restore nor pg_upgrade worked.
CREATE OR REPLACE FUNCTION scopes(
    first_experiment text, first_phase integer, first_arm text, first_cohort text,
    first_forced boolean, first_by_match boolean, others jsonb)
RETURNS TABLE (experiment text, phase integer, arm text, cohort text, forced boolean, by_match boolean)
LANGUAGE sql IMMUTABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT '', 0, '', '', false, false
    UNION ALL SELECT first_experiment, first_phase, first_arm, first_cohort, first_forced, first_by_match
        WHERE first_experiment <> ''
    UNION ALL SELECT * FROM unpack_enrollments(others) WHERE others IS NOT NULL;
END;
