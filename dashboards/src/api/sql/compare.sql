-- One side of a comparison: the sums for each kind of player under each policy. The limit is one
-- more than a comparison takes, so that too many can be told.
SELECT coalesce(json_agg(c), '[]') FROM (
    SELECT platform, region, connection, policy, bool_or(simulated) AS simulated, {sums}
    FROM {totals} t GROUP BY platform, region, connection, policy HAVING sum(commands) > 0 LIMIT 5001) c
