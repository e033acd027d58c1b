-- What keeps the stored experiments safe through a restore, and lets servers behind ingest record.

-- Guardrails take their turns as the other background jobs do.
DROP TABLE guardrail_turn;

-- Versions that servers ran and that this database does not have. One that the database had signed
-- is `recovered` into a new version. Servers go on with any other, and it stays `kept` until an
-- operator's next change makes it `released`.
CREATE TABLE missing_versions (
    time_us bigint NOT NULL,
    version bigint NOT NULL,
    state text NOT NULL CHECK (state IN ('recovered', 'kept', 'released')),
    PRIMARY KEY (time_us, version)
);

-- The transaction that last numbered a phase of each experiment. A restore from a dump writes the
-- row anew, so that its xmin no longer agrees: later phases may then have been lost.
CREATE TABLE phase_marks (
    experiment text PRIMARY KEY,
    written_in xid NOT NULL DEFAULT pg_current_xact_id()::xid
);

-- The ids of recorded players, hidden in the form that a server behind ingest can match.
CREATE TABLE recorded_players (player text COLLATE "C" PRIMARY KEY, hidden_id text NOT NULL);

-- The versions that a person asked for, as opposed to a guardrail, a server's file or a recovery.
CREATE VIEW operator_versions AS
SELECT version, time FROM stored_versions
WHERE action NOT IN ('recover', 'forget') AND actor <> 'guardrail' AND actor NOT LIKE 'server %';

-- What an operator has yet to act on, if anything.
CREATE VIEW experiment_warnings AS
(SELECT reason AS warning FROM stored_versions
 WHERE action = 'recover' AND version > (SELECT coalesce(max(version), 0) FROM operator_versions)
 ORDER BY version DESC LIMIT 1)
UNION ALL
SELECT format('Servers keep version %s of another database, with its kill switch, pauses and '
              'promotions. They follow this one after your next change.', max(version))
FROM missing_versions WHERE state = 'kept' HAVING count(*) > 0;
