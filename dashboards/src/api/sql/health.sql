WITH counted AS (
    -- Drops are counted from a process's start, so a count that fell marks a restart.
    SELECT *, time AS bucket,
        CASE WHEN rows_dropped >= lag(rows_dropped) OVER by_server AND rows_produced >= lag(rows_produced) OVER by_server
             THEN rows_dropped - lag(rows_dropped) OVER by_server ELSE rows_dropped END AS dropped,
        greatest(extract(epoch FROM stored_at - time), 0)::float8 AS lag_s
    FROM server_health
    WHERE time >= $1 - interval '2 min' AND time < $2
    WINDOW by_server AS (PARTITION BY server ORDER BY time)
), reports AS MATERIALIZED (
    SELECT * FROM counted WHERE time >= $1
), series AS (
    SELECT {time}, max(p99) / 1000.0 AS lateness_p99_ms, max(worst) / 1000.0 AS lateness_max_ms, sum(hitches) AS hitches,
        max(lag_s) AS lag_s, sum(waiting) AS rows_waiting, sum(dropped) AS rows_dropped
    FROM (SELECT {step} AS step, max(lateness_p99_us) AS p99, max(lateness_max_us) AS worst, sum(hitches) AS hitches,
              max(lag_s) AS lag_s, max(rows_waiting) AS waiting, sum(dropped) AS dropped
          FROM reports GROUP BY step, server) s
    GROUP BY step
)
SELECT json_build_object(
    'simulated', (SELECT coalesce(bool_or(simulated), false) FROM reports),
    'total', (SELECT to_json(t) FROM (SELECT sum(hitches) AS hitches, sum(rows_dropped) AS rows_dropped FROM series) t),
    'dropped_most', (SELECT server FROM reports WHERE dropped > 0 GROUP BY server ORDER BY sum(dropped) DESC, server LIMIT 1),
    'series', (SELECT coalesce(json_agg(s ORDER BY time), '[]') FROM series s))
