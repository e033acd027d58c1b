WITH newest AS MATERIALIZED (
    SELECT * FROM (
        SELECT DISTINCT ON (player) player, platform, connection, policy, simulated, extract(epoch FROM time)::bigint AS last_seen
        -- Only the newest chunks are read, so that a long range costs no more than a short one.
        FROM (SELECT player, platform, connection, policy, simulated, time FROM recordings
              WHERE time >= $1 AND time < $2 AND {matches} AND {enrolled} ORDER BY time DESC LIMIT 20000) r
        ORDER BY player, time DESC) p
    ORDER BY last_seen DESC, player LIMIT 200
)
SELECT json_build_object(
    'simulated', coalesce(bool_or(simulated), false),
    'recorded', coalesce(json_agg(newest ORDER BY last_seen DESC, player), '[]'))
FROM newest
