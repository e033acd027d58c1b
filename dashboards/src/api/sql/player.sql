-- Follows player_rows.sql.
, newest AS (
    SELECT began::float8 / 1e6 AS time, (ended - began)::float8 / 1e6 AS length_s, away_us::float8 / 1e6 AS away_s,
        server, match_id, platform, region, connection, build, policy, predict_when,
        -- Under an experiment filter, the arm in that experiment.
        coalesce(other ->> 'experiment', experiment) AS experiment, coalesce(other ->> 'arm', arm) AS arm,
        commands, starved_share, buffering_ms, dilation, blamed_network, blamed_client, blamed_server, signal_kind, flagged,
        signal_us / 1000.0 AS signal_ms, window_us / 1000.0 AS window_ms,
        -- An offset includes the difference between two clocks, so only differences mean anything.
        (target_us - offset_us) / 1000.0 AS correction_ms, (target_us - need_us) / 1000.0 AS margin_ms, risk, reason
    FROM (SELECT * FROM own WHERE ended > began ORDER BY time DESC LIMIT 2000) w
    LEFT JOIN LATERAL (
        SELECT other FROM jsonb_array_elements(other_enrollments) other WHERE other ->> 'experiment' = $5 LIMIT 1) o ON true
), interruptions AS (
    SELECT starts::float8 / 1e6 AS time, (stops - starts)::float8 / 1e6 AS length_s, cause, server
    FROM own, bounds, LATERAL (VALUES
        (heard_until, played_until, CASE
            WHEN blamed_server >= stood_still THEN 'server' WHEN blamed_client >= stood_still THEN 'freeze'
            WHEN blamed_network >= stood_still AND silent_ends = 0 THEN 'outage' ELSE 'silence' END),
        -- A client that froze sets its clock again when it is back. Without that, the cause is not known.
        (played_until, ended, CASE WHEN resyncs > 0 THEN 'freeze' ELSE 'silence' END)
    ) i(starts, stops, cause)
    WHERE (unheard > 0 OR away_us > 0) AND stops - starts >= 500000 AND stops > since AND starts < until
)
SELECT json_build_object(
    'simulated', coalesce(bool_or(simulated), false),
    'window_count', count(*) FILTER (WHERE ended > began),
    'flagged', count(*) FILTER (WHERE flagged),
    'played', json_build_array(min(began) / 1000000, (max(ended) + 999999) / 1000000),
    'interrupted', (SELECT coalesce(json_agg(c ORDER BY length_s DESC), '[]') FROM (
        SELECT cause, count(*) AS times, sum(length_s) AS length_s FROM interruptions GROUP BY cause) c),
    'interruptions', (SELECT coalesce(json_agg(i ORDER BY time DESC), '[]') FROM (
        SELECT * FROM interruptions ORDER BY time DESC LIMIT 500) i),
    'windows', (SELECT coalesce(json_agg(n ORDER BY time DESC), '[]') FROM newest n))
FROM own
