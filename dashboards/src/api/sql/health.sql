WITH counted AS (
    -- Drops are counted from a process's start, so a count that fell marks a restart.
    SELECT *, time AS bucket,
        CASE WHEN rows_dropped >= lag(rows_dropped) OVER by_server AND rows_produced >= lag(rows_produced) OVER by_server
             THEN rows_dropped - lag(rows_dropped) OVER by_server ELSE rows_dropped END AS dropped,
        greatest(extract(epoch FROM stored_at - time), 0)::float8 AS lag_s,
        lead(time) OVER by_server IS NULL AS newest
    FROM server_health
    WHERE time >= $1 - interval '2 min' AND time < $2 AND ($11 IS NULL OR simulated = $11)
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
), servers AS (
    SELECT server, extract(epoch FROM time)::bigint AS last_report, players, matches,
        -- A server that has missed three reports has stopped, or cannot reach the database.
        time >= least($2, now()) - greatest(3 * interval_us * interval '1 microsecond', '30 s') AS reporting,
        lateness_p99_us / 1000.0 AS lateness_p99_ms, lag_s, rows_produced, rows_stored, rows_waiting, rows_dropped
    FROM reports WHERE newest
)
SELECT json_build_object(
    'simulated', (SELECT coalesce(bool_or(simulated), false) FROM reports),
    'total', (SELECT to_json(t) FROM (SELECT sum(hitches) AS hitches, sum(rows_dropped) AS rows_dropped FROM series) t),
    'now', (SELECT to_json(n) FROM (
        SELECT count(*) AS servers, sum(players) AS players, max(lateness_p99_ms) AS lateness_p99_ms,
            max(lag_s) AS lag_s, sum(rows_waiting) AS rows_waiting
        FROM servers WHERE reporting) n),
    'series', (SELECT coalesce(json_agg(s ORDER BY time), '[]') FROM series s),
    'servers', (SELECT coalesce(json_agg(s), '[]') FROM (
        SELECT * FROM servers ORDER BY reporting DESC, lateness_p99_ms DESC, server LIMIT 2000) s))
