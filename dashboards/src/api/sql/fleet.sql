WITH steps AS MATERIALIZED (
    SELECT {step} AS step, bool_or(simulated) AS simulated, {sums} FROM {totals} t GROUP BY step
), overlap AS (
    -- A change of arm closes a row early, so two rows of one player may begin in a short step.
    -- Each step therefore gets only the part of a row that lies in it.
    SELECT step, extract(epoch FROM sum(least(ended, step + width) - greatest(time, step))) AS connected_s
    FROM windows,
        LATERAL (SELECT time + (played_us + away_us) * interval '1 microsecond', $3 * interval '1 second') r(ended, width),
        generate_series(date_bin(width, time, 'epoch'), least(ended, $2), width) step
    WHERE $4 = 'raw' AND time >= {lookback} AND time < $2 AND {matches} AND {enrolled}
    GROUP BY step
), series AS (
    SELECT {time}, {measures},
        coalesce(connected_s, sum(played_us + away_us) / 1e6)::float8 /
            -- The newest 15 s are still on their way here, and would look like players leaving.
            CASE WHEN step > now() OR step + $3 * interval '1 second' <= now() - interval '15 s' THEN $3
                 WHEN step <= now() - interval '10 min' THEN extract(epoch FROM least(now(), $15) - step)
            END AS players
    FROM steps LEFT JOIN overlap USING (step) GROUP BY step, connected_s
)
SELECT json_build_object(
    'simulated', (SELECT coalesce(bool_or(simulated), false) FROM steps),
    'total', (SELECT to_json(t) FROM (SELECT {measures} FROM steps) t),
    'series', (SELECT coalesce(json_agg(s ORDER BY time), '[]') FROM series s))
