WITH sums AS MATERIALIZED (
    SELECT platform, region, connection, build, {sums} FROM {totals} t GROUP BY platform, region, connection, build
), present AS MATERIALIZED (
    -- Totals count no players.
    SELECT DISTINCT player, platform, region, connection, build FROM windows
    WHERE time >= {lookback} AND time < least($2, $15) AND {matches} AND {enrolled}
        AND time + (played_us + away_us) * interval '1 microsecond' > $1
), groups AS (
    SELECT platform, region, connection, build, coalesce(players, 0) AS players, {measures}
    FROM sums LEFT JOIN (
        SELECT platform, region, connection, build, count(*) AS players
        FROM present GROUP BY platform, region, connection, build) counts USING (platform, region, connection, build)
    GROUP BY platform, region, connection, build, players
), rule AS (
    -- Among fewer, one bad link looks like an incident.
    SELECT 5 AS min_players
)
SELECT json_build_object(
    'min_players', min_players,
    'total', (SELECT to_json(t) FROM (
        SELECT (SELECT count(DISTINCT player) FROM present) AS players, {measures} FROM sums) t),
    'groups', (SELECT coalesce(json_agg(g), '[]') FROM (
        SELECT * FROM groups
        ORDER BY players >= min_players DESC, starved_share DESC NULLS LAST, platform, region, connection, build
        LIMIT 200) g))
FROM rule
