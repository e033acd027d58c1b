WITH own AS NOT MATERIALIZED (
    SELECT * FROM player_windows
    WHERE player = $12 AND time >= $1 AND time < $2 AND {matches} AND {enrolled}
), newest AS (
    SELECT extract(epoch FROM time)::float8 AS time, (played_us + away_us)::float8 / 1e6 AS length_s, away_us::float8 / 1e6 AS away_s,
        server, match_id, platform, region, connection, build, policy, predict_when,
        -- Under an experiment filter, the arm in that experiment.
        coalesce(other ->> 'experiment', experiment) AS experiment, coalesce(other ->> 'arm', arm) AS arm,
        commands, starved_share, buffering_ms, dilation, blamed_network, blamed_client, blamed_server, signal_kind, flagged,
        signal_us / 1000.0 AS signal_ms, window_us / 1000.0 AS window_ms,
        -- An offset includes the difference between two clocks, so only differences mean anything.
        (target_us - offset_us) / 1000.0 AS correction_ms, (target_us - need_us) / 1000.0 AS margin_ms, risk, reason
    FROM (SELECT * FROM own ORDER BY time DESC LIMIT 2000) w
    LEFT JOIN LATERAL (
        SELECT other FROM jsonb_array_elements(other_enrollments) other WHERE other ->> 'experiment' = $5 LIMIT 1) o ON true
)
SELECT json_build_object(
    'simulated', coalesce(simulated, false),
    'total', to_jsonb(t) - 'played',
    'played', played,
    'sessions', (SELECT coalesce(json_agg(s ORDER BY "from" DESC), '[]') FROM (
        SELECT server, session::text, (array_agg(policy ORDER BY time DESC))[1] AS policy,
            floor(extract(epoch FROM min(time)))::bigint AS "from", floor(extract(epoch FROM max(time)))::bigint + 1 AS "to",
            sum(ticks) AS ticks
        FROM recordings WHERE player = $12 AND time >= $1 AND time < $2 AND {matches} AND {enrolled}
        GROUP BY server, session ORDER BY "from" DESC LIMIT 100) s),
    'windows', (SELECT coalesce(json_agg(n ORDER BY time DESC), '[]') FROM newest n))
FROM (SELECT count(*) AS windows, bool_or(simulated) AS simulated, sum(played_us)::float8 / 1e6 AS played_s, {measures},
          sum(blamed_network) AS blamed_network, sum(blamed_client) AS blamed_client, sum(blamed_server) AS blamed_server,
          sum(packets_lost)::float8 / nullif(sum(packets + packets_lost), 0)  AS loss_share, count(*) FILTER (WHERE flagged) AS flagged,
          json_build_array(floor(extract(epoch FROM min(time)))::bigint,
              floor(max(extract(epoch FROM time) + (played_us + away_us) * (intervals - 1) / intervals / 1e6))::bigint + 1,
              ceil(max((played_us + away_us) / intervals) / 1e6)::bigint) AS played
      FROM own) t
