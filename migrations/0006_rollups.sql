-- Rows of varying length, counts of sessions and of lost rows, folding in pieces, and views that
-- can be summed as they are. No stored row is rewritten. docs/database.md describes the result.

-- Runs `statement` after spelling out the long column lists that it names in braces.
-- {list: pattern} repeats the pattern for each name in the list, with @ standing for the name.
CREATE FUNCTION pg_temp.spell_out(statement text) RETURNS void LANGUAGE plpgsql AS $run$
DECLARE
    counts constant text[] := ARRAY[
        'played_us', 'away_us', 'commands', 'extrapolated', 'predicted', 'stood_still',
        'mispredictions', 'discarded', 'refused', 'buffering_us', 'offset_moved_us',
        'blamed_network', 'blamed_client', 'blamed_server', 'resyncs', 'packets', 'packets_lost',
        'world_us', 'world_extrapolated_us', 'world_frames', 'world_buffering_us'];
    sums constant text[] := 'windows'::text || counts;
    kinds constant text[] := ARRAY['steady', 'noisy', 'periodic', 'spiky', 'stepping', 'drifting'];
    tallies constant text[] := ARRAY(SELECT kind || '_windows' FROM unnest(kinds || 'flagged'::text) kind);
    labels constant text[] := ARRAY['policy', 'platform', 'region', 'connection', 'build'];
    lists constant jsonb := jsonb_build_object(
        'counts', counts,
        'sums', sums,
        'kinds', kinds,
        'tallies', tallies,
        'time_sums', sums || tallies || ARRAY['sessions', 'silent_ends'],
        'player_sums', sums || ARRAY['sessions', 'silent_ends', 'flagged_windows', 'rows_lost'],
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

-- From now on `histogram` is stored without its empty last bins, which the views put back.
ALTER TABLE windows
    ADD COLUMN mode text NOT NULL DEFAULT '',
    ADD COLUMN intervals integer NOT NULL DEFAULT 1,
    ADD COLUMN silent_ends integer NOT NULL DEFAULT 0,
    ADD COLUMN rows_lost integer NOT NULL DEFAULT 0;
ALTER TABLE exposures ADD COLUMN mode text NOT NULL DEFAULT '';
ALTER TABLE shadow_scores ADD COLUMN mode text NOT NULL DEFAULT '';
ALTER TABLE recordings ADD COLUMN mode text NOT NULL DEFAULT '';

ALTER TABLE server_health
    ADD COLUMN started timestamptz,
    ADD COLUMN last boolean NOT NULL DEFAULT false,
    ADD COLUMN held_us bigint NOT NULL DEFAULT 0;

-- Processes that went quiet without saying that they had stopped, and what they last held.
CREATE VIEW unfinished_servers AS
SELECT server, started, last_heard, players, rows_waiting, held_us
FROM (SELECT server, started, max(time) AS last_heard FROM server_health
      WHERE started IS NOT NULL GROUP BY server, started HAVING NOT bool_or(last)) runs
JOIN (SELECT server, time AS last_heard, players, rows_waiting, held_us FROM server_health) reports
    USING (server, last_heard)
WHERE last_heard < now() - interval '1 minute';

-- Where complete minutes end. A calm player's row is sent when its minute is over, so later minutes
-- hold mostly bad rows. 'infinity' if no server is holding rows.
CREATE FUNCTION settled_until() RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE RETURN (
    SELECT CASE WHEN EXISTS (SELECT FROM server_health WHERE time >= minute AND held_us > 0)
                THEN minute ELSE 'infinity' END
    FROM date_bin('1 minute', now() - interval '15 seconds', 'epoch') minute);

-- Fields that a newer server sent, and that this version has no column for.
CREATE TABLE unknown_fields (
    field text PRIMARY KEY, records bigint NOT NULL,
    first_seen timestamptz NOT NULL DEFAULT now(), last_seen timestamptz NOT NULL DEFAULT now()
);

ALTER TABLE pending_time_totals
    ADD COLUMN sessions bigint NOT NULL DEFAULT 0, ADD COLUMN silent_ends bigint NOT NULL DEFAULT 0,
    REPLICA IDENTITY FULL;
ALTER TABLE folded_time_totals
    ADD COLUMN sessions bigint NOT NULL DEFAULT 0, ADD COLUMN silent_ends bigint NOT NULL DEFAULT 0;
ALTER TABLE pending_player_totals
    ADD COLUMN sessions bigint NOT NULL DEFAULT 0, ADD COLUMN silent_ends bigint NOT NULL DEFAULT 0,
    ADD COLUMN flagged_windows bigint NOT NULL DEFAULT 0, ADD COLUMN rows_lost bigint NOT NULL DEFAULT 0,
    REPLICA IDENTITY FULL;
ALTER TABLE folded_player_totals
    ADD COLUMN sessions bigint NOT NULL DEFAULT 0, ADD COLUMN silent_ends bigint NOT NULL DEFAULT 0,
    ADD COLUMN flagged_windows bigint NOT NULL DEFAULT 0, ADD COLUMN rows_lost bigint NOT NULL DEFAULT 0;

-- sum(bigint) works in numeric, which is several times as slow. An overflow is still an error.
CREATE AGGREGATE bigint_sum(bigint) (SFUNC = int8pl, COMBINEFUNC = int8pl, STYPE = bigint, PARALLEL = SAFE);

-- Deals players to 1,024 shards. Folding goes through them in order, so that one piece has all of
-- a player's pending rows, and two lanes never touch the same total.
CREATE FUNCTION shard_of(player text) RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN hashtext(player COLLATE "C") & 1023;
CREATE INDEX ON pending_player_totals (shard_of(player));

SELECT pg_temp.spell_out($sql$
-- New columns come last, so the views keep their grants and any view that a user has built on them.
CREATE OR REPLACE VIEW time_totals AS
SELECT grain, bucket, {enrollment}, {attributes}, {sums}, {tallies}, histogram, sessions, silent_ends
FROM folded_time_totals
UNION ALL
SELECT grain, date_bin(width, minute, 'epoch'), {enrollment: e.@}, {attributes}, {sums}, {tallies},
       histogram, sessions, silent_ends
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
            CREATE VIEW fleet_by_%1$s AS SELECT bucket, {attributes}, {time_sums}, histogram
            FROM time_totals WHERE grain = %1$L AND experiment = '';
            CREATE VIEW arms_by_%1$s AS SELECT bucket, {enrollment}, {attributes}, {time_sums}, histogram
            FROM time_totals WHERE grain = %1$L AND experiment <> ''$views$, grain);
    END LOOP;
END $$;
CREATE VIEW fleet_by_player AS SELECT player, {attributes}, first_time, last_time, {player_sums}
FROM player_totals WHERE grain = 'all' AND experiment = '';
CREATE VIEW arms_by_player AS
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
       rows_lost::bigint
FROM windows;

CREATE OR REPLACE VIEW experiment_windows AS
SELECT time, server, session, sequence, player, match_id, {enrollment: e.@},
       CASE WHEN e.by_match THEN match_id ELSE player END AS unit, {attributes}, world_policy,
       pacing, {counts}, (histogram || array_fill(0, ARRAY[48]))[1:48] AS histogram, signal_kind,
       flagged, prediction_rule(predict_when, world_policy) AS predict_when,
       mode, intervals::bigint, (sequence = 0)::integer::bigint AS sessions, silent_ends::bigint,
       rows_lost::bigint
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
           sign * sum(silent_ends), ARRAY[{bins: sign * coalesce(sum(histogram[@]), 0)}]
    FROM changed GROUP BY minute, {enrollment}, other_enrollments, {attributes};

    -- A batch seldom has two windows of one player, so grouping would cost much and save nothing.
    INSERT INTO pending_player_totals
        (hour, player, match_id, {enrollment}, other_enrollments, {attributes}, first_time, last_time,
         {player_sums})
    SELECT date_bin('1 hour', time, 'epoch'), player, match_id, {enrollment}, other_enrollments,
           {attributes}, time, time, sign, {counts: sign * @}, sign * (sequence = 0)::integer,
           sign * silent_ends, sign * flagged::integer, sign * rows_lost
    FROM changed;
    RETURN NULL;
END $$;

-- Keeps `rows_lost` of each row at the sequence numbers that are missing just before it, looking a
-- day each way. A session whose new rows follow on from its last one costs one look at the index.
--
-- `player BETWEEN x AND x ... ORDER BY player` leaves the planner only the primary key. Given an
-- equality, and statistics that predate the newest rows, it may walk the index on time instead.
CREATE FUNCTION count_lost_rows() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET work_mem = '64MB'
SET enable_sort = off SET enable_seqscan = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    earliest timestamptz;
    latest timestamptz;
    stripe integer;
    -- Players with a session whose rows do not follow on.
    irregular text[];
BEGIN
    -- Two batches of one server take turns from here on, so that the second sees the first.
    FOR stripe IN SELECT DISTINCT hashtext(server) & 63 FROM changed ORDER BY 1 LOOP
        PERFORM pg_advisory_xact_lock(7555, stripe);
    END LOOP;
    SELECT min(time) - interval '24 hours', max(time) + interval '24 hours'
    INTO earliest, latest FROM changed;

    SELECT array_agg(player) INTO irregular
    FROM (SELECT player, server, session, count(*) AS size, min(sequence) AS low, max(sequence) AS high
          FROM changed GROUP BY player, server, session) a
    WHERE high - low + 1 <> size OR NOT (
        SELECT max(sequence) = high AND min(sequence) = high - count(*) + 1
        FROM (SELECT sequence FROM windows w
              WHERE w.player BETWEEN a.player AND a.player AND w.server = a.server
                  AND w.session = a.session AND time BETWEEN earliest AND latest
              ORDER BY w.player DESC, time DESC LIMIT size + 1) newest);
    IF irregular IS NULL THEN
        RETURN NULL;
    END IF;

    WITH added AS MATERIALIZED (
        SELECT player, server, session, min(time) AS since, array_agg(sequence) AS sequences
        FROM changed
        GROUP BY player, server, session HAVING player IN (SELECT unnest(irregular))
    ), gaps AS MATERIALIZED (
        SELECT a.player, a.server, a.session, g.time, g.sequence, g.counted, g.missing
        FROM added a, LATERAL (
            SELECT time, sequence, rows_lost AS counted, lag(sequence) OVER in_order AS previous,
                   least(greatest(sequence - lag(sequence) OVER in_order - 1, 0), 1000000) AS missing
            -- Several earlier rows, since a clock that was set back mixes their order.
            FROM ((SELECT time, sequence, rows_lost FROM windows w
                   WHERE w.player BETWEEN a.player AND a.player AND w.server = a.server
                       AND w.session = a.session AND time >= earliest AND time <= latest AND time < since
                   ORDER BY w.player DESC, time DESC LIMIT 16)
                  UNION ALL
                  (SELECT time, sequence, rows_lost FROM windows w
                   WHERE w.player BETWEEN a.player AND a.player AND w.server = a.server
                       AND w.session = a.session AND time >= earliest AND time <= latest AND time >= since
                   ORDER BY w.player, time)) near
            WINDOW in_order AS (ORDER BY sequence, time)) g
        WHERE g.missing <> g.counted AND (g.sequence = ANY (sequences) OR g.previous = ANY (sequences))
    ), corrected AS (
        UPDATE windows w SET rows_lost = missing FROM gaps g
        WHERE (w.player, w.time, w.server, w.session, w.sequence)
                = (g.player, g.time, g.server, g.session, g.sequence)
            AND w.time BETWEEN earliest AND latest
        RETURNING w.*, missing - counted AS change
    )
    INSERT INTO pending_player_totals
        (hour, player, match_id, {enrollment}, other_enrollments, {attributes}, first_time, last_time,
         {sums}, rows_lost)
    SELECT date_bin('1 hour', time, 'epoch'), player, match_id, {enrollment}, other_enrollments,
           {attributes}, time, time, {sums: 0}, change
    FROM corrected;
    RETURN NULL;
END $$;
CREATE TRIGGER gaps AFTER INSERT ON windows REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION count_lost_rows();

-- Moves up to `max_rows` pending rows into the totals over time, and returns how many.
-- A UTC day keeps 100 values of each label, those with most rows first. The rest become '(other)'.
CREATE FUNCTION fold_time_totals(max_rows integer) RETURNS integer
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
CREATE FUNCTION fold_player_totals(first_shard integer, last_shard integer, max_rows integer)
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

-- Folds up to `max_rows` pending rows, and returns how many. Lane 0 has the totals over time, and
-- lanes 1 to 8 an eighth of the players each. Different lanes can be folded at once.
CREATE FUNCTION fold_piece(lane integer, max_rows integer) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
    PERFORM pg_advisory_xact_lock_shared(7553, 2);
    PERFORM pg_advisory_xact_lock(7554, lane);
    IF lane = 0 THEN
        RETURN fold_time_totals(max_rows);
    END IF;
    RETURN fold_player_totals(128 * (lane - 1), 128 * lane - 1, max_rows);
END $$;

-- Folds everything in one transaction.
CREATE OR REPLACE FUNCTION fold_totals() RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
    PERFORM pg_advisory_xact_lock(7553, 2);
    WHILE fold_time_totals(20000) = 20000 LOOP END LOOP;
    WHILE fold_player_totals(0, 1023, 20000) = 20000 LOOP END LOOP;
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
           sum(rows_lost)
    FROM (SELECT * FROM windows WHERE time >= low AND time < least(first_hour, high)
          UNION ALL
          SELECT * FROM windows WHERE time >= greatest(end_hour, first_hour, low) AND time < high) w,
         scopes({enrollment: w.@}, other_enrollments) e
    WHERE e.experiment = scope
    GROUP BY player, hour, {enrollment: e.@}, own_unit, {attributes};
END $$;
$sql$);

DROP FUNCTION pg_temp.spell_out;
