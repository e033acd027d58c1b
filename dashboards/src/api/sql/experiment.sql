WITH cells AS MATERIALIZED (
    SELECT {step} AS step, arm, policy, bool_or(simulated) AS simulated, {sums}
    FROM {totals} t WHERE NOT forced GROUP BY step, arm, policy
), arms AS MATERIALIZED (
    -- An arm that sets only the world clock's policy or the pacing may hold several command policies.
    SELECT arm, CASE WHEN min(policy) = max(policy) THEN min(policy) END AS policy, {measures},
        -- A simulation has no world and no input to mispredict, so its 0 is no measurement.
        CASE WHEN NOT bool_and(simulated) OR sum(world_frames + mispredictions) > 0
             THEN sum(mispredictions)::float8 / nullif(sum(commands), 0) END AS mispredicted_share,
        sum(world_buffering_us)::float8 / 1000 / nullif(sum(world_frames), 0) AS world_buffering_ms,
        sum(world_extrapolated_us)::float8 / nullif(sum(world_us), 0) AS world_extrapolated_share
    FROM cells GROUP BY arm
), shadows AS (
    SELECT shadow_policy, sum(commands) AS commands,
        sum(extrapolated + predicted)::float8 / nullif(sum(commands), 0) AS starved_share,
        sum(buffering_us)::float8 / 1000 / nullif(sum(commands), 0) AS buffering_ms,
        sum(live_extrapolated + live_predicted)::float8 / nullif(sum(live_commands), 0) AS live_starved_share,
        sum(live_buffering_us)::float8 / 1000 / nullif(sum(live_commands), 0) AS live_buffering_ms,
        (sum(buffering_us)::float8 / 1000 + $13 * sum(extrapolated) + $14 * sum(predicted))
            / nullif(sum(commands), 0) AS cost_ms,
        (sum(live_buffering_us)::float8 / 1000 + $13 * sum(live_extrapolated) + $14 * sum(live_predicted))
            / nullif(sum(live_commands), 0) AS live_cost_ms
    FROM shadow_totals
    WHERE {scope} AND {matches} AND NOT forced AND bucket > $1 - interval '1 hour' AND bucket < $2
    GROUP BY shadow_policy
)
SELECT json_build_object(
    'simulated', (SELECT coalesce(bool_or(simulated), false) FROM cells),
    'arms', (SELECT coalesce(json_agg(a ORDER BY arm), '[]') FROM arms a),
    'series', (SELECT coalesce(json_agg(s ORDER BY time, arm), '[]') FROM (
        SELECT {time}, arm, {measures} FROM cells GROUP BY step, arm) s),
    'shadows', (SELECT coalesce(json_agg(s ORDER BY cost_ms), '[]') FROM shadows s))
