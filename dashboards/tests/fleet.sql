-- A made-up fleet for the tests and the benchmark, stored through the real triggers.
--
-- From `since` up to `until`, `online` of `players` players each store a window every 10 s, in
-- sessions of half an hour. They are in 7 arms of the experiment `lengths`, on 2 platforms,
-- 4 connections and 2 regions, with a build for each platform.
CREATE OR REPLACE PROCEDURE play(since timestamptz, until timestamptz, online integer, players integer)
LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    first_step constant bigint := ceil(extract(epoch FROM since) / 10);
    last_step constant bigint := ceil(extract(epoch FROM until) / 10) - 1;
BEGIN
    PERFORM ensure_partitions(parent, since, until)
    FROM unnest(ARRAY['windows', 'shadow_scores', 'server_health']) parent;

    CREATE TEMP TABLE sessions AS
    SELECT greatest(turn * 180 - seat * 37 % 180, first_step) AS first,
           least(turn * 180 - seat * 37 % 180 + 179, last_step) AS last,
           turn * 100000 + seat AS session, 'server-' || seat % 4 AS server,
           pseudonym('player-' || who) AS player, who % 7 AS arm_index, who / 14 % 4 AS link,
           coalesce('w' || length, other) AS arm, coalesce('fixed:window=' || length, other) AS policy,
           (ARRAY['console', 'pc'])[who / 7 % 2 + 1] AS platform,
           (ARRAY['wired', 'wifi', 'cellular', 'satellite'])[who / 14 % 4 + 1] AS connection,
           (ARRAY['eu', 'na'])[who / 56 % 2 + 1] AS region, '1.' || who / 7 % 2 AS build
    FROM generate_series(0, online - 1) seat, generate_series(first_step / 180, last_step / 180 + 1) turn,
         LATERAL (SELECT (hashint8(turn * 100000 + seat) & 2147483647) % players AS who) w,
         LATERAL (SELECT (ARRAY[16, 100, 400, 1000, 4000])[who % 7 + 1] AS length,
                         (ARRAY['crossings', 'forecast'])[who % 7 - 4] AS other) a;

    INSERT INTO windows (
        time, session, sequence, server, player, match_id, policy, platform, region, connection,
        build, simulated, experiment, phase, arm, cohort, played_us, commands, extrapolated,
        predicted, buffering_us, offset_moved_us, blamed_network, blamed_client, packets, histogram,
        signal_kind, target_us, offset_us, signal_us, window_us, need_us, reason, predict_when)
    SELECT to_timestamp(step * 10), session, step % 180, server, player, 'match-' || session / 10,
           policy, platform, region, connection, build, true, 'lengths', 1, arm, platform, 10000000,
           625, starved, starved / 4, (625 - starved - starved / 4) * (2000 * bin + 1000), 200000 + luck * 900,
           starved, starved / 4, 600,
           (starved + starved / 4) || array_fill(0, ARRAY[bin - 1]) || (625 - starved - starved / 4)
               || array_fill(0, ARRAY[47 - bin]),
           (ARRAY['steady', 'noisy', 'periodic', 'spiky', 'stepping', 'drifting'])[link + luck % 3 + 1],
           52000, 50000, luck * 100, 400000, 44000, 'fixed-window', 'late'
    FROM sessions, generate_series(first, last) step,
         LATERAL (SELECT hashint8(step * 7919 + session) & 127 AS luck OFFSET 0) l,
         LATERAL (SELECT (ARRAY[40, 16, 8, 5, 3, 9, 4])[arm_index + 1] * (2 + link) * luck / 256 AS starved,
                         (ARRAY[1, 3, 5, 7, 9, 7, 4])[arm_index + 1] + link + luck % 4 AS bin OFFSET 0) f;

    INSERT INTO exposures (time, session, server, player, policy, platform, region, connection,
                           build, simulated, experiment, phase, arm, cohort)
    SELECT to_timestamp(first * 10), session, server, player, policy, platform, region, connection,
           build, true, 'lengths', 1, arm, platform
    FROM sessions WHERE first <= last;

    INSERT INTO shadow_scores (
        time, session, server, player, policy, platform, region, connection, build, simulated,
        experiment, phase, arm, cohort, shadow_policy, commands, extrapolated, buffering_us,
        live_commands, live_extrapolated, live_buffering_us)
    SELECT to_timestamp(first * 10), session, server, player, policy, platform, region, connection,
           build, true, 'lengths', 1, arm, platform, 'acf', 625, 5, 12500000, 625, 10, 9375000
    FROM sessions WHERE first <= last AND session % 10 = 0;

    INSERT INTO server_health
    SELECT to_timestamp(step * 10), 'server-' || server, 10000000, true, online / 4, online / 40, 625,
           (step % 97 = 0)::integer, 80, 300 + step % 7 * 20, 900, step, step - 2, 2, 0,
           to_timestamp(step * 10 + 1)
    FROM generate_series(first_step, last_step) step, generate_series(0, 3) server
    ON CONFLICT DO NOTHING;

    DROP TABLE sessions;
END $$;
