WITH players AS MATERIALIZED (
    SELECT player, max(platform) AS platform, max(connection) AS connection, bool_or(simulated) AS simulated,
        extract(epoch FROM max(last_time))::bigint AS last_seen, sum(played_us)::float8 / 1e6 AS played_s, {measures}
    FROM player_totals_between($5, $1, $2) WHERE {scope} AND {matches}
    -- Ten seconds of play; with less, one hiccup would top the list.
    GROUP BY player HAVING sum(commands) >= 625
)
SELECT json_build_object(
    'simulated', coalesce(bool_or(simulated), false),
    'players', count(*),
    'buffering_ms', percentile_disc(ARRAY[0.5, 0.95, 0.99]) WITHIN GROUP (ORDER BY buffering_ms),
    'starved_share', percentile_disc(ARRAY[0.5, 0.95, 0.99]) WITHIN GROUP (ORDER BY starved_share),
    'worst', (SELECT coalesce(json_agg(w), '[]') FROM (SELECT * FROM players ORDER BY cost_ms DESC, player LIMIT 50) w))
FROM players
