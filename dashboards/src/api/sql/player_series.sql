-- Follows player_rows.sql. Each part of a row is spread evenly over the steps that it covers.
, parts AS (
    SELECT p.*, packets, packets_lost, blamed_network, blamed_client, blamed_server,
        p.commands::float8 / greatest(o.commands, 1) AS of_commands,
        (p.extrapolated + p.predicted)::float8 / greatest(starved, 1) AS of_starved
    FROM own o, LATERAL (VALUES
        (began, heard_until, o.commands - unheard, o.extrapolated, o.predicted - unheard, o.buffering_us, o.offset_moved_us, 0),
        (heard_until, played_until, unheard, 0, unheard, 0, 0, 0),
        (played_until, ended, 0, 0, 0, 0, 0, o.away_us)
    ) p(starts, stops, commands, extrapolated, predicted, buffering_us, offset_moved_us, away_us)
    WHERE stops > starts
), spread AS (
    SELECT n * $3 AS time, w * commands AS commands, w * extrapolated AS extrapolated, w * predicted AS predicted,
        w * buffering_us AS buffering_us, w * offset_moved_us AS offset_moved_us,
        w * (stops - starts - away_us) AS played_us, w * away_us AS away_us,
        w * of_commands * packets AS packets, w * of_commands * packets_lost AS packets_lost,
        w * of_starved * blamed_network AS blamed_network, w * of_starved * blamed_client AS blamed_client,
        w * of_starved * blamed_server AS blamed_server
    FROM parts, bounds, generate_series(greatest(starts, since) / step_us, (least(stops, until) - 1) / step_us) n,
        LATERAL (SELECT (least(stops, until, (n + 1) * step_us) - greatest(starts, since, n * step_us))::float8 / (stops - starts)) overlap(w)
    WHERE w > 0
), sums AS (
    SELECT time, {measures}, sum(extrapolated + predicted) AS starved, sum(played_us) / 1e6 AS played_s,
        sum(away_us) / nullif(sum(played_us + away_us), 0) AS away_share,
        sum(packets_lost) / nullif(sum(packets + packets_lost), 0) AS loss_share,
        sum(blamed_network) AS blamed_network, sum(blamed_client) AS blamed_client, sum(blamed_server) AS blamed_server
    FROM spread GROUP BY ROLLUP (time)
)
SELECT json_build_array(
    (SELECT to_json(s) FROM sums s WHERE time IS NULL),
    (SELECT coalesce(json_agg(s ORDER BY time), '[]') FROM sums s WHERE time IS NOT NULL))
