-- The values that the filters offer, and the experiments with rows: those of people last, and
-- within each kind the most recent last.
WITH seen AS MATERIALIZED (
    SELECT experiment, arm, platform, region, connection, build, simulated, max(bucket) AS last
    FROM time_totals WHERE grain = 'day'
    GROUP BY experiment, arm, platform, region, connection, build, simulated
), choices AS (
    SELECT filter, value, row_number() OVER (PARTITION BY filter ORDER BY max(last) DESC, value) AS place
    FROM seen, LATERAL (VALUES
        ('platform', platform), ('region', region), ('connection', connection), ('build', build),
        ('source', CASE WHEN simulated THEN 'simulated' ELSE 'live' END)) f(filter, value)
    WHERE experiment = '' AND value <> '' GROUP BY filter, value
), played AS (
    SELECT experiment AS name, array_agg(DISTINCT arm) AS arms, bool_or(NOT simulated) AS has_people, max(last) AS last
    FROM seen WHERE experiment <> '' GROUP BY experiment
)
SELECT json_build_array(
    (SELECT json_object_agg(filter, ARRAY(
         SELECT value FROM choices WHERE choices.filter = f.filter AND place <= 200 ORDER BY value))
     FROM unnest(ARRAY['platform', 'region', 'connection', 'build', 'source']) f(filter)),
    (SELECT coalesce(json_agg(played ORDER BY has_people, last,
         (SELECT max(started_at) FROM experiment_phases WHERE experiment = name) NULLS FIRST, name DESC), '[]')
     FROM played))
