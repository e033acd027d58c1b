-- The start of a statement: each server as it stands now, whatever the filters. Of the range only
-- the length is used. It counts back from the fleet's newest report, so a fleet that died stays listed.
WITH newest AS (
    SELECT server, max(time) AS time,
        max(lateness_p99_us) FILTER (WHERE stored_at > now() - interval '30 s') / 1000.0 AS lateness_p99_ms
    FROM server_health
    WHERE time BETWEEN (SELECT least(max(time), now()) - ($2 - $1) FROM server_health)
        AND (SELECT max(time) FROM server_health)
    GROUP BY server
), states AS (
    SELECT report.*, newest.lateness_p99_ms,
        -- Silence is timed by the database's clock, since a server's own may be wrong.
        extract(epoch FROM now() - stored_at)::float8 AS silent_s,
        greatest(extract(epoch FROM stored_at - report.time), 0)::float8 AS lag_s,
        CASE WHEN last THEN 'stopped'
             -- Three missed reports: it has died, or cannot reach the database.
             WHEN stored_at < now() - greatest(3 * interval_us * interval '1 microsecond', '30 s') THEN 'silent'
             ELSE 'reporting' END AS state
    FROM newest, LATERAL (
        SELECT * FROM server_health WHERE time = newest.time AND server = newest.server LIMIT 1) report
), servers AS MATERIALIZED (
    SELECT *,
        -- Servers of version 0.1.0 send no `started`, and never say that they have stopped.
        state = 'silent' AND started IS NOT NULL AS is_lost,
        -- The levels at which prometheus/alerts.yml fires.
        state = 'reporting' AND coalesce(lateness_p99_ms > 8, false) AS is_late,
        state = 'reporting' AND lag_s > 120 AS is_behind
    FROM states
)
