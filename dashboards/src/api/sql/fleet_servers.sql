-- Follows servers.sql.
, sessions AS (
    -- A calm player's row comes once a minute, and may be 15 s on its way.
    SELECT player FROM windows
    WHERE time > now() - interval '3 min' AND {matches} AND {enrolled}
        AND server NOT IN (SELECT server FROM servers WHERE state <> 'reporting')
    GROUP BY player, server, session
    HAVING sum(ends) = 0 AND max(time + (played_us + away_us) * interval '1 microsecond') > now() - interval '75 s'
)
SELECT json_build_object(
    'players', (SELECT count(DISTINCT player) FROM sessions),
    'lost', (SELECT count(*) FROM servers WHERE is_lost),
    'reporting', (SELECT to_json(r) FROM (
        SELECT count(*) AS servers, sum(players) AS connections, sum(rows_waiting) AS rows_waiting,
            max(lateness_p99_ms) AS lateness_p99_ms, bool_or(is_late) AS is_late,
            max(lag_s) AS lag_s, bool_or(is_behind) AS is_behind
        FROM servers WHERE state = 'reporting') r),
    'simulated', (SELECT coalesce(bool_or(simulated), false) FROM servers),
    'servers', (SELECT coalesce(json_agg(s), '[]') FROM (
        SELECT server, state, is_lost, is_late, is_behind, extract(epoch FROM time)::bigint AS last_report,
            CASE WHEN state = 'reporting' THEN players END AS players,
            CASE WHEN state = 'reporting' THEN matches END AS matches,
            CASE WHEN state = 'reporting' THEN lateness_p99_ms END AS lateness_p99_ms,
            rows_produced, rows_stored, rows_waiting, rows_dropped
        FROM servers
        ORDER BY is_lost DESC, is_late OR is_behind DESC, state = 'reporting' DESC, server LIMIT 2000) s))
