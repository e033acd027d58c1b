WITH steps AS MATERIALIZED (
    SELECT {step} AS step, bool_or(simulated) AS simulated, {sums} FROM {totals} t GROUP BY step
), series AS (
    SELECT {time}, {measures},
        -- The newest 15 s are still on their way here, and would look like players leaving.
        CASE WHEN step > now() OR step + $3 * interval '1 second' <= now() - interval '15 s'
                 THEN sum(played_us + away_us)::float8 / 1e6 / $3
             WHEN step <= now() - interval '10 min'
                 THEN sum(played_us + away_us)::float8 / 1e6 / extract(epoch FROM least(now(), $15) - step)
        END AS players
    FROM steps GROUP BY step
)
SELECT json_build_object(
    'simulated', (SELECT coalesce(bool_or(simulated), false) FROM steps),
    'total', (SELECT to_json(t) FROM (SELECT {measures} FROM steps) t),
    'series', (SELECT coalesce(json_agg(s ORDER BY time), '[]') FROM series s))
