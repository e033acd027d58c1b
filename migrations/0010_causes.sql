-- Buffering by cause, and a mark on each session's last row. Earlier rows, and those of an earlier
-- server, have 0 in these columns. No stored row is rewritten. The views and functions below are
-- those of 0006 with the new columns.
INSERT INTO additive_migrations VALUES (10);

-- The trace, frame times and model that a lab result was measured with, so that it can be played
-- again. Apart from `settings`, so that listing results does not read megabytes.
ALTER TABLE lab_results ADD COLUMN files json;

-- Runs `statement` after spelling out the long column lists that it names in braces.
-- {list: pattern} repeats the pattern for each name in the list, with @ standing for the name.
CREATE FUNCTION pg_temp.spell_out(statement text) RETURNS void LANGUAGE plpgsql AS $run$
DECLARE
    counts constant text[] := ARRAY[
        'played_us', 'away_us', 'commands', 'extrapolated', 'predicted', 'stood_still',
        'mispredictions', 'discarded', 'refused', 'buffering_us', 'offset_moved_us',
        'blamed_network', 'blamed_client', 'blamed_server', 'resyncs', 'packets', 'packets_lost',
        'world_us', 'world_extrapolated_us', 'world_frames', 'world_buffering_us'];
    added constant text[] := ARRAY[
        'buffering_link_us', 'buffering_frames_us', 'buffering_margin_us', 'ends'];
    sums constant text[] := 'windows'::text || counts;
    kinds constant text[] := ARRAY['steady', 'noisy', 'periodic', 'spiky', 'stepping', 'drifting'];
    tallies constant text[] := ARRAY(SELECT kind || '_windows' FROM unnest(kinds || 'flagged'::text) kind);
    labels constant text[] := ARRAY['policy', 'platform', 'region', 'connection', 'build'];
    lists constant jsonb := jsonb_build_object(
        'counts', counts,
        'added', added,
        'sums', sums,
        'kinds', kinds,
        'tallies', tallies,
        'earlier_time_sums', sums || tallies || ARRAY['sessions', 'silent_ends'],
        'time_sums', sums || tallies || ARRAY['sessions', 'silent_ends'] || added,
        'player_sums', sums || ARRAY['sessions', 'silent_ends', 'flagged_windows', 'rows_lost'] || added,
        'bins', ARRAY(SELECT generate_series(1, 48)),
        'labels', labels,
        'attributes', labels || 'simulated'::text,
        'enrollment', ARRAY['experiment', 'phase', 'arm', 'cohort', 'forced', 'by_match']);
    found_list text[];
BEGIN
    FOR found_list IN SELECT regexp_matches(statement, '(\{(\w+)(?:: ([^}]+))?\})', 'g') LOOP
        statement := replace(statement, found_list[1], (
            SELECT string_agg(replace(coalesce(found_list[3], '@'), '@', name), ', ' ORDER BY place)
            FROM jsonb_array_elements_text(lists -> found_list[2]) WITH ORDINALITY l(name, place)));
    END LOOP;
    EXECUTE statement;
END $run$;

SELECT pg_temp.spell_out($sql$
ALTER TABLE windows {added: ADD COLUMN @ bigint NOT NULL DEFAULT 0};
ALTER TABLE pending_time_totals {added: ADD COLUMN @ bigint NOT NULL DEFAULT 0};
ALTER TABLE folded_time_totals {added: ADD COLUMN @ bigint NOT NULL DEFAULT 0};
ALTER TABLE pending_player_totals {added: ADD COLUMN @ bigint NOT NULL DEFAULT 0};
ALTER TABLE folded_player_totals {added: ADD COLUMN @ bigint NOT NULL DEFAULT 0};

-- New columns come last, so the views keep their grants and any view that a user has built on them.
CREATE OR REPLACE VIEW time_totals AS
SELECT grain, bucket, {enrollment}, {attributes}, {sums}, {tallies}, histogram, sessions, silent_ends, {added}
FROM folded_time_totals
UNION ALL
SELECT grain, date_bin(width, minute, 'epoch'), {enrollment: e.@}, {attributes}, {sums}, {tallies},
       histogram, sessions, silent_ends, {added}
FROM pending_time_totals p, scopes({enrollment: p.@}, other_enrollments) e,
     (VALUES ('minute', interval '1 minute'), ('hour', '1 hour'), ('day', '24 hours')) g(grain, width);

CREATE OR REPLACE VIEW player_totals AS
SELECT grain, bucket, {enrollment}, unit, player, {attributes}, first_time, last_time, {player_sums}
FROM folded_player_totals
UNION ALL
SELECT grain, CASE grain WHEN 'hour' THEN hour ELSE 'epoch' END, {enrollment: e.@},
       CASE WHEN e.by_match THEN match_id ELSE player END, player, {attributes},
       first_time, last_time, {player_sums}
FROM pending_player_totals p, scopes({enrollment: p.@}, other_enrollments) e,
     (VALUES ('hour'), ('all')) g(grain);

-- Each of these holds a row of play once, or once for each experiment that its player is in.
DO $$
DECLARE
    grain text;
BEGIN
    FOREACH grain IN ARRAY ARRAY['minute', 'hour', 'day'] LOOP
        EXECUTE format($views$
            CREATE OR REPLACE VIEW fleet_by_%1$s AS
            SELECT bucket, {attributes}, {earlier_time_sums}, histogram, {added}
            FROM time_totals WHERE grain = %1$L AND experiment = '';
            CREATE OR REPLACE VIEW arms_by_%1$s AS
            SELECT bucket, {enrollment}, {attributes}, {earlier_time_sums}, histogram, {added}
            FROM time_totals WHERE grain = %1$L AND experiment <> ''$views$, grain);
    END LOOP;
END $$;
CREATE OR REPLACE VIEW fleet_by_player AS SELECT player, {attributes}, first_time, last_time, {player_sums}
FROM player_totals WHERE grain = 'all' AND experiment = '';
CREATE OR REPLACE VIEW arms_by_player AS
SELECT {enrollment}, unit, player, {attributes}, first_time, last_time, {player_sums}
FROM player_totals WHERE grain = 'all' AND experiment <> '';

CREATE OR REPLACE VIEW player_windows AS
SELECT time, server, session, sequence, player, match_id, nullif(experiment, '') AS experiment,
       phase, nullif(arm, '') AS arm, nullif(cohort, '') AS cohort, forced, by_match,
       other_enrollments, {attributes}, world_policy, pacing, {counts},
       (histogram || array_fill(0, ARRAY[48]))[1:48] AS histogram,
       extrapolated + predicted AS starved,
       (extrapolated + predicted)::float8 / nullif(commands, 0) AS starved_share,
       buffering_us::float8 / 1000 / nullif(commands, 0) AS buffering_ms,
       offset_moved_us::float8 / nullif(played_us, 0) AS dilation,
       signal_kind, flagged, target_us, offset_us, signal_us, window_us, need_us, risk, reason,
       prediction_rule(predict_when, world_policy) AS predict_when,
       mode, intervals::bigint, (sequence = 0)::integer::bigint AS sessions, silent_ends::bigint,
       rows_lost::bigint, {added}
FROM windows;

CREATE OR REPLACE VIEW experiment_windows AS
SELECT time, server, session, sequence, player, match_id, {enrollment: e.@},
       CASE WHEN e.by_match THEN match_id ELSE player END AS unit, {attributes}, world_policy,
       pacing, {counts}, (histogram || array_fill(0, ARRAY[48]))[1:48] AS histogram, signal_kind,
       flagged, prediction_rule(predict_when, world_policy) AS predict_when,
       mode, intervals::bigint, (sequence = 0)::integer::bigint AS sessions, silent_ends::bigint,
       rows_lost::bigint, {added}
FROM windows w, scopes({enrollment: w.@}, other_enrollments) e WHERE e.experiment <> '';

-- A deleted row is subtracted from the totals. Kinds of signal count intervals and not rows, since
-- bad links make more rows. With no statistics on `changed`, the planner would sort it to find few
-- groups.
CREATE OR REPLACE FUNCTION roll_up_windows() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET work_mem = '64MB'
SET enable_sort = off AS $$
DECLARE
    sign constant bigint := CASE TG_OP WHEN 'DELETE' THEN -1 ELSE 1 END;
BEGIN
    INSERT INTO pending_time_totals
        (minute, {enrollment}, other_enrollments, {attributes}, {time_sums}, histogram)
    SELECT date_bin('1 minute', time, 'epoch') AS minute, {enrollment}, other_enrollments,
           {attributes}, sign * count(*), {counts: sign * bigint_sum(@)},
           {kinds: sign * coalesce(sum(intervals) FILTER (WHERE signal_kind = '@'), 0)},
           sign * count(*) FILTER (WHERE flagged), sign * count(*) FILTER (WHERE sequence = 0),
           sign * sum(silent_ends), {added: sign * bigint_sum(@)},
           ARRAY[{bins: sign * coalesce(sum(histogram[@]), 0)}]
    FROM changed GROUP BY minute, {enrollment}, other_enrollments, {attributes};

    -- A batch seldom has two windows of one player, so grouping would cost much and save nothing.
    INSERT INTO pending_player_totals
        (hour, player, match_id, {enrollment}, other_enrollments, {attributes}, first_time, last_time,
         {player_sums})
    SELECT date_bin('1 hour', time, 'epoch'), player, match_id, {enrollment}, other_enrollments,
           {attributes}, time, time, sign, {counts: sign * @}, sign * (sequence = 0)::integer,
           sign * silent_ends, sign * flagged::integer, sign * rows_lost, {added: sign * @}
    FROM changed;
    RETURN NULL;
END $$;

-- Moves up to `max_rows` pending rows into the totals over time, and returns how many.
-- A UTC day keeps 100 values of each label, those with most rows first. The rest become '(other)'.
CREATE OR REPLACE FUNCTION fold_time_totals(max_rows integer) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    folded_rows integer;
    emptied tid[];
BEGIN
    WITH moved AS (
        DELETE FROM pending_time_totals
        WHERE ctid = ANY (ARRAY(SELECT ctid FROM pending_time_totals LIMIT max_rows)) RETURNING *
    ), minutes AS (
        SELECT minute, date_bin('24 hours', minute, 'epoch') AS day, {enrollment}, other_enrollments,
               {attributes}, {time_sums: bigint_sum(@) AS @}, histogram_sum(histogram) AS histogram
        FROM moved GROUP BY minute, {enrollment}, other_enrollments, {attributes}
    ), ranked AS (
        SELECT day, name, value, bool_or(is_stored) AS is_stored,
               row_number() OVER (PARTITION BY day, name
                                  ORDER BY bool_or(is_stored) DESC, sum(windows) DESC, value) AS place
        FROM (SELECT day, {labels}, windows, false AS is_stored FROM minutes
              UNION ALL
              SELECT bucket, {labels}, windows, true FROM folded_time_totals
              WHERE grain = 'day' AND experiment = '' AND bucket IN (SELECT day FROM minutes)) seen,
             LATERAL (VALUES {labels: ('@', @)}) l(name, value)
        GROUP BY day, name, value
    ), labelled AS (
        SELECT minute, {enrollment}, other_enrollments,
               {labels: CASE WHEN (day, '@', @) IN (SELECT day, name, value FROM ranked WHERE is_stored OR place <= 100)
                        THEN @ ELSE '(other)' END AS @},
               simulated, {time_sums}, histogram
        FROM minutes
    ), folded AS (
        INSERT INTO folded_time_totals AS t
            (grain, bucket, {enrollment}, {attributes}, {time_sums}, histogram, key)
        SELECT grain, date_bin(width, minute, 'epoch') AS bucket, {enrollment: e.@}, {attributes},
               {time_sums: bigint_sum(@)}, histogram_sum(histogram),
               key_of(ROW({enrollment: e.@}, {attributes})::text)
        FROM labelled p, scopes({enrollment: p.@}, other_enrollments) e,
             (VALUES ('minute', interval '1 minute'), ('hour', '1 hour'), ('day', '24 hours'))
                 g(grain, width)
        GROUP BY grain, bucket, {enrollment: e.@}, {attributes}
        ON CONFLICT (grain, experiment, bucket, key) DO UPDATE
        SET {time_sums: @ = t.@ + excluded.@}, histogram = histogram_add(t.histogram, excluded.histogram)
        -- A subtraction may be folded before its row, so a total goes only when all of it is zero.
        RETURNING ctid, windows = 0 AND 0 = ALL (ARRAY[{time_sums}] || histogram) AS is_empty)
    SELECT (SELECT count(*) FROM moved), ARRAY(SELECT ctid FROM folded WHERE is_empty)
    INTO folded_rows, emptied;
    DELETE FROM folded_time_totals WHERE ctid = ANY (emptied);
    RETURN folded_rows;
END $$;

-- The same for the players of some shards. The pending table's statistics are never current, so
-- the settings keep the planner to its index.
CREATE OR REPLACE FUNCTION fold_player_totals(first_shard integer, last_shard integer, max_rows integer)
RETURNS integer LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET work_mem = '64MB'
SET enable_seqscan = off SET enable_sort = off AS $$
DECLARE
    folded_rows integer;
    emptied tid[];
BEGIN
    WITH moved AS (
        DELETE FROM pending_player_totals WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM pending_player_totals WHERE shard_of(player) BETWEEN first_shard AND last_shard
            ORDER BY shard_of(player) LIMIT max_rows))
        RETURNING *
    ), hours AS MATERIALIZED (
        SELECT hour, {enrollment: e.@}, unit, player, {attributes}, first_time, last_time, {player_sums},
               key_of(ROW({enrollment: e.@}, unit, player, {attributes})::text) AS key
        FROM moved p, scopes({enrollment: p.@}, other_enrollments) e,
             LATERAL (SELECT CASE WHEN e.by_match THEN match_id ELSE player END) u(unit)
    ), folded AS (
        INSERT INTO folded_player_totals AS t
            (grain, bucket, {enrollment}, unit, player, {attributes}, first_time, last_time,
             {player_sums}, key)
        SELECT grain, CASE grain WHEN 'hour' THEN hour ELSE 'epoch' END AS bucket, {enrollment},
               unit, player, {attributes}, min(first_time), max(last_time), {player_sums: bigint_sum(@)}, key
        FROM hours, (VALUES ('hour'), ('all')) g(grain)
        GROUP BY key, grain, bucket, {enrollment}, unit, player, {attributes}
        ON CONFLICT (grain, experiment, bucket, key) DO UPDATE
        SET first_time = least(t.first_time, excluded.first_time),
            last_time = greatest(t.last_time, excluded.last_time), {player_sums: @ = t.@ + excluded.@}
        RETURNING ctid, windows = 0 AND 0 = ALL (ARRAY[{player_sums}]) AS is_empty)
    SELECT (SELECT count(*) FROM moved), ARRAY(SELECT ctid FROM folded WHERE is_empty)
    INTO folded_rows, emptied;
    DELETE FROM folded_player_totals WHERE ctid = ANY (emptied);
    RETURN folded_rows;
END $$;

-- The rows of player_totals that cover exactly the windows begun from `since` up to `until`,
-- either of which may be NULL. Only an hour that the range cuts through is read from raw rows.
CREATE OR REPLACE FUNCTION player_totals_between(scope text, since timestamptz, until timestamptz)
RETURNS SETOF player_totals LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT SET jit = off SET work_mem = '64MB'
SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    low constant timestamptz := coalesce(since, '-infinity');
    high constant timestamptz := coalesce(until, 'infinity');
    first_hour timestamptz := date_bin('1 hour', low, 'epoch');
    end_hour timestamptz := date_bin('1 hour', high, 'epoch');
BEGIN
    IF since IS NULL AND until IS NULL OR NOT EXISTS (
        SELECT FROM player_totals
        WHERE grain = 'all' AND experiment = scope AND (first_time < low OR last_time >= high))
    THEN
        RETURN QUERY SELECT * FROM player_totals WHERE grain = 'all' AND experiment = scope;
        RETURN;
    END IF;
    IF EXISTS (SELECT FROM player_totals
               WHERE grain = 'hour' AND experiment = scope AND bucket = first_hour AND first_time < low)
    THEN
        first_hour := first_hour + interval '1 hour';
    END IF;
    IF NOT EXISTS (SELECT FROM player_totals
                   WHERE grain = 'hour' AND experiment = scope AND bucket = end_hour AND last_time >= high)
    THEN
        end_hour := end_hour + interval '1 hour';
    END IF;
    RETURN QUERY
    SELECT * FROM player_totals
    WHERE grain = 'hour' AND experiment = scope AND bucket >= first_hour AND bucket < end_hour
    UNION ALL
    SELECT 'hour', date_bin('1 hour', time, 'epoch') AS hour, {enrollment: e.@},
           CASE WHEN e.by_match THEN match_id ELSE player END AS own_unit, player, {attributes},
           min(time), max(time), count(*), {counts: bigint_sum(@)},
           count(*) FILTER (WHERE sequence = 0), sum(silent_ends), count(*) FILTER (WHERE flagged),
           sum(rows_lost), {added: bigint_sum(@)}
    FROM (SELECT * FROM windows WHERE time >= low AND time < least(first_hour, high)
          UNION ALL
          SELECT * FROM windows WHERE time >= greatest(end_hour, first_hour, low) AND time < high) w,
         scopes({enrollment: w.@}, other_enrollments) e
    WHERE e.experiment = scope
    GROUP BY player, hour, {enrollment: e.@}, own_unit, {attributes};
END $$;
$sql$);

DROP FUNCTION pg_temp.spell_out;
