WITH groups AS MATERIALIZED (
    SELECT platform, region, connection, build, {sums} FROM {totals} t GROUP BY platform, region, connection, build
)
SELECT json_build_object(
    'total', (SELECT to_json(t) FROM (SELECT {measures} FROM groups) t),
    'groups', (SELECT coalesce(json_agg(g), '[]') FROM (
        SELECT platform, region, connection, build, {measures}
        FROM groups GROUP BY platform, region, connection, build
        ORDER BY starved_share DESC NULLS LAST, platform, region, connection, build LIMIT 200) g))
