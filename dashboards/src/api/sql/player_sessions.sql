-- The sessions that overlap the range. Each is followed for up to a day beyond it, to find its true ends.
WITH played AS (
    SELECT server, session, min(time) AS began, max(time + (played_us + away_us) * interval '1 microsecond') AS ended,
        bool_or(ends > 0) AS is_closed, bool_or(silent_ends > 0) AS went_silent, {measures}
    FROM player_windows WHERE player = $12 AND time >= $1 - interval '1 day' AND time < $2 + interval '1 day'
    GROUP BY server, session HAVING bool_or({matches} AND {enrolled})
), sessions AS (
    SELECT server, session::text, extract(epoch FROM began)::float8 AS began, extract(epoch FROM ended)::float8 AS ended,
        extract(epoch FROM ended - began)::float8 AS length_s, starved_share, buffering_ms,
        CASE WHEN went_silent THEN 'silence'
            WHEN is_closed THEN CASE WHEN has_stopped THEN 'server-stopped' ELSE 'left' END
            WHEN is_lost THEN 'server-lost'
            -- A calm row is held for a minute, and one in a silence for another.
            WHEN ended > now() - interval '150 seconds' AND has_stopped IS NOT TRUE THEN 'playing'
            ELSE 'unknown' END AS ending
    FROM (SELECT * FROM played WHERE began < $2 AND ended > $1 ORDER BY began DESC LIMIT 100) p, LATERAL (
        -- The reports of the process that ran the session, around its end.
        SELECT bool_or(last AND abs(extract(epoch FROM time - ended)) < 3) AS has_stopped,
            NOT bool_or(last) AND max(time) < least(now() - interval '1 minute', ended + interval '2 minutes') AS is_lost
        FROM server_health h WHERE h.server = p.server AND started < ended
            AND time BETWEEN ended - interval '1 minute' AND ended + interval '3 minutes') health
), recorded AS (
    SELECT server, session::text, extract(epoch FROM min(time))::float8 AS began, sum(ticks) AS ticks
    FROM recordings WHERE player = $12 AND time >= $1 - interval '1 day' AND time < $2 + interval '1 day'
    GROUP BY server, session
    -- A chunk is dated by its start, so one from before the range counts if its session was still going.
    HAVING bool_or({matches} AND {enrolled}) AND min(time) < $2
        AND (max(time) >= $1 OR (server, session::text) IN (SELECT server, session FROM sessions))
    ORDER BY began DESC LIMIT 100
)
SELECT json_build_array(
    (SELECT coalesce(json_agg(s ORDER BY began DESC), '[]') FROM sessions s),
    (SELECT coalesce(json_agg(r ORDER BY began DESC), '[]') FROM recorded r))
