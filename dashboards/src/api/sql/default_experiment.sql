-- The experiment to show when none is named. $1 is true for simulated players, false for people, or NULL.
SELECT experiment
FROM (SELECT experiment, phase, simulated, max(bucket) AS last_day FROM time_totals
      WHERE grain = 'day' AND experiment <> '' GROUP BY experiment, phase, simulated) played
FULL JOIN experiment_phases USING (experiment, phase)
ORDER BY (simulated = coalesce($1, false)) IS TRUE DESC,
    -- Failing people, the fleet's bots come before a simulation.
    ($1 IS NULL AND last_day IS NOT NULL AND simulation IS NOT TRUE) DESC,
    last_day DESC NULLS LAST, started_at DESC NULLS LAST, experiment
LIMIT 1
