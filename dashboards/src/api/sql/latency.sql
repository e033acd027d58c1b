WITH cells AS MATERIALIZED (
    SELECT {step} AS step, platform, connection, build, bool_or(simulated) AS simulated, {sums}, {kinds}, {histogram} AS histogram
    FROM {totals} t GROUP BY step, platform, connection, build
), summed AS (
    SELECT step, platform, connection, build, {measures}, {kinds}, {histogram} AS histogram,
        sum(buffering_link_us)::float8 / 1000 / nullif(sum(commands), 0) AS link_ms,
        sum(buffering_frames_us)::float8 / 1000 / nullif(sum(commands), 0) AS frames_ms,
        sum(buffering_margin_us)::float8 / 1000 / nullif(sum(commands), 0) AS margin_ms,
        sum(buffering_us - buffering_link_us - buffering_frames_us - buffering_margin_us)::float8 / 1000
            / nullif(sum(commands), 0) AS unmeasured_ms,
        sum(blamed_network)::float8 / nullif(sum(commands), 0) AS network_share,
        sum(blamed_client)::float8 / nullif(sum(commands), 0) AS client_share,
        sum(blamed_server)::float8 / nullif(sum(commands), 0) AS server_share,
        sum(extrapolated + predicted - blamed_network - blamed_client - blamed_server)::float8
            / nullif(sum(commands), 0) AS unmeasured_share,
        sum(world_buffering_us)::float8 / 1000 / nullif(sum(world_frames), 0) AS world_buffering_ms,
        sum(world_extrapolated_us)::float8 / nullif(sum(world_us), 0) AS world_extrapolated_share
    FROM cells GROUP BY GROUPING SETS ((), (step), (platform, connection, build))
), figures AS MATERIALIZED (
    SELECT step, platform, connection, build, histogram,
        jsonb_build_object(
            'p50_ms', histogram_percentile(histogram, 0.5), 'p95_ms', histogram_percentile(histogram, 0.95),
            'p99_ms', histogram_percentile(histogram, 0.99)) || to_jsonb(s) - '{step,platform,connection,build,histogram}'::text[] AS figures
    FROM summed s
)
SELECT json_build_object(
    'simulated', (SELECT coalesce(bool_or(simulated), false) FROM cells),
    'total', (SELECT figures FROM figures WHERE step IS NULL AND platform IS NULL),
    'histogram', (SELECT coalesce(json_agg(b ORDER BY from_ms), '[]') FROM (
        SELECT histogram_edge_ms(bin::integer) AS from_ms,
            CASE WHEN bin < cardinality(histogram) THEN histogram_edge_ms(bin::integer + 1) END AS to_ms, commands
        FROM figures, unnest(histogram) WITH ORDINALITY h(commands, bin)
        WHERE step IS NULL AND platform IS NULL AND commands IS NOT NULL) b),
    'series', (SELECT coalesce(json_agg(figures || jsonb_build_object('time', extract(epoch FROM step)::bigint) ORDER BY step), '[]')
        FROM figures WHERE step IS NOT NULL),
    'groups', (SELECT coalesce(json_agg(figures || jsonb_build_object('platform', platform, 'connection', connection, 'build', build)
        ORDER BY platform, connection, build), '[]') FROM figures WHERE platform IS NOT NULL))
