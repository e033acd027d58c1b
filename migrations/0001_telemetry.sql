-- Rows from game servers, their roll-ups, and the views over both. docs/database.md describes them.
--
-- Writers only append: a trigger on `windows` adds each statement's sums to two pending tables,
-- and fold_totals() later moves those into the folded tables. The views read both, so they are
-- exact at every moment, late rows included, and no two servers ever wait for the same row.

-- Runs `statement` after spelling out the long column lists that it names in braces.
CREATE FUNCTION pg_temp.run(statement text) RETURNS void LANGUAGE plpgsql AS $run$
DECLARE
    counts constant text[] := ARRAY[
        'played_us', 'away_us', 'commands', 'extrapolated', 'predicted', 'stood_still',
        'mispredictions', 'discarded', 'refused', 'buffering_us', 'offset_moved_us',
        'blamed_network', 'blamed_client', 'blamed_server', 'resyncs', 'packets', 'packets_lost',
        'world_us', 'world_extrapolated_us', 'world_frames', 'world_buffering_us'];
    kinds constant text[] := ARRAY['steady', 'noisy', 'periodic', 'spiky', 'stepping', 'drifting'];
    scores constant text[] := ARRAY[
        'played_us', 'commands', 'extrapolated', 'predicted', 'buffering_us', 'offset_moved_us'];
    lists constant jsonb := jsonb_build_object(
        'counts', counts,
        'sums', 'windows'::text || counts,
        'kinds', kinds,
        'tallies', ARRAY(SELECT kind || '_windows' FROM unnest(kinds || 'flagged'::text) kind),
        'scores', scores || ARRAY(SELECT 'live_' || score FROM unnest(scores) score),
        'bins', ARRAY(SELECT generate_series(1, 48)),
        'attributes', ARRAY['policy', 'platform', 'region', 'connection', 'build', 'simulated'],
        'enrollment', ARRAY['experiment', 'phase', 'arm', 'cohort', 'forced', 'by_match']);
    found_list text[];
BEGIN
    statement := replace(statement, '{attribute columns}', $$
        policy text NOT NULL DEFAULT '', platform text NOT NULL DEFAULT '',
        region text NOT NULL DEFAULT '', connection text NOT NULL DEFAULT '',
        build text NOT NULL DEFAULT '', simulated boolean NOT NULL DEFAULT false$$);
    statement := replace(statement, '{enrollment columns}', $$
        experiment text NOT NULL DEFAULT '', phase integer NOT NULL DEFAULT 0,
        arm text NOT NULL DEFAULT '', cohort text NOT NULL DEFAULT '',
        forced boolean NOT NULL DEFAULT false, by_match boolean NOT NULL DEFAULT false$$);
    statement := replace(statement, '{subject columns}', $$
        time timestamptz NOT NULL, session bigint NOT NULL, sequence bigint NOT NULL DEFAULT 0,
        server text COLLATE "C" NOT NULL, player text COLLATE "C" NOT NULL,
        match_id text NOT NULL DEFAULT '', world_policy text NOT NULL DEFAULT '',
        pacing text NOT NULL DEFAULT ''$$);
    -- {list: pattern} repeats the pattern for each name in the list, with @ standing for the name.
    FOR found_list IN SELECT regexp_matches(statement, '(\{(\w+)(?:: ([^}]+))?\})', 'g') LOOP
        statement := replace(statement, found_list[1], (
            SELECT string_agg(replace(coalesce(found_list[3], '@'), '@', name), ', ' ORDER BY place)
            FROM jsonb_array_elements_text(lists -> found_list[2]) WITH ORDINALITY l(name, place)));
    END LOOP;
    EXECUTE statement;
END $run$;

-- Raw rows. The first enrollment has columns of its own, '' when there is none. Each unique key
-- starts with player and time, so one index finds a player and also refuses a row sent twice.
SELECT pg_temp.run($sql$
CREATE TABLE windows (
    {subject columns}, {attribute columns}, {enrollment columns}, other_enrollments jsonb,
    {counts: @ bigint NOT NULL DEFAULT 0},
    histogram integer[] NOT NULL DEFAULT array_fill(0, ARRAY[48]),
    signal_kind text NOT NULL DEFAULT 'unknown', flagged boolean NOT NULL DEFAULT false,
    target_us bigint, offset_us bigint, signal_us bigint, window_us bigint, need_us bigint,
    risk real, reason text,
    PRIMARY KEY (player, time, server, session, sequence)
) PARTITION BY RANGE (time);
CREATE INDEX ON windows (time);

CREATE TABLE shadow_scores (
    {subject columns}, {attribute columns}, {enrollment columns}, other_enrollments jsonb,
    shadow_policy text NOT NULL, {scores: @ bigint NOT NULL DEFAULT 0},
    PRIMARY KEY (player, time, server, session, sequence, shadow_policy)
) PARTITION BY RANGE (time);

CREATE TABLE recordings (
    {subject columns}, {attribute columns}, {enrollment columns}, other_enrollments jsonb,
    server_time_us bigint NOT NULL, packets bigint NOT NULL, ticks bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (player, time, server, session, sequence)
) PARTITION BY RANGE (time);
CREATE INDEX ON recordings (time);

CREATE TABLE exposures (
    {subject columns}, {attribute columns}, {enrollment columns},
    PRIMARY KEY (player, time, server, session, experiment)
);
CREATE INDEX ON exposures (time);
$sql$);

CREATE TABLE server_health (
    time timestamptz NOT NULL, server text COLLATE "C" NOT NULL, interval_us bigint NOT NULL,
    simulated boolean NOT NULL, players bigint NOT NULL, matches bigint NOT NULL,
    ticks bigint NOT NULL, hitches bigint NOT NULL, lateness_p50_us bigint NOT NULL,
    lateness_p99_us bigint NOT NULL, lateness_max_us bigint NOT NULL,
    rows_produced bigint NOT NULL, rows_stored bigint NOT NULL, rows_waiting bigint NOT NULL,
    rows_dropped bigint NOT NULL, stored_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (time, server)
) PARTITION BY RANGE (time);

CREATE TABLE set_aside (
    digest bytea PRIMARY KEY, stored_at timestamptz NOT NULL DEFAULT now(),
    player text COLLATE "C", reason text NOT NULL, record text
);

-- Gives `parent` a partition for each UTC day from `since` to `until`, both included.
CREATE FUNCTION ensure_partitions(parent text, since timestamptz, until timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET timezone = 'UTC' SET datestyle = 'ISO' AS $$
DECLARE
    day timestamptz;
    child text;
BEGIN
    FOR day IN SELECT generate_series(date_trunc('day', since), until, '1 day') LOOP
        child := parent || to_char(day, '_YYYYMMDD');
        CONTINUE WHEN to_regclass(child) IS NOT NULL;
        PERFORM pg_advisory_xact_lock(7553, 1);
        -- to_regclass may answer from a cache that predates the wait for the lock.
        CONTINUE WHEN EXISTS (
            SELECT FROM pg_class JOIN pg_inherits ON inhrelid = oid
            WHERE relname = child AND inhparent = parent::regclass);
        -- Unlike CREATE TABLE … PARTITION OF, attaching blocks no reader and no writer.
        EXECUTE format('CREATE TABLE %I (LIKE %I INCLUDING DEFAULTS INCLUDING CONSTRAINTS)',
                       child, parent);
        EXECUTE format('ALTER TABLE %I ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)',
                       parent, child, day, day + interval '1 day');
    END LOOP;
END $$;

SELECT pg_temp.run($sql$
-- Not written in SQL, which would be inlined and then be expected to return a hundred rows.
CREATE FUNCTION unpack_enrollments(others jsonb)
RETURNS TABLE (experiment text, phase integer, arm text, cohort text, forced boolean, by_match boolean)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE ROWS 1 AS $$ BEGIN
    RETURN QUERY SELECT * FROM jsonb_to_recordset(others)
        AS e(experiment text, phase integer, arm text, cohort text, forced boolean, by_match boolean);
END $$;

-- A row for the whole fleet, with experiment '', and one for each enrollment.
CREATE FUNCTION scopes(text, integer, text, text, boolean, boolean, jsonb)
RETURNS TABLE (experiment text, phase integer, arm text, cohort text, forced boolean, by_match boolean)
LANGUAGE sql IMMUTABLE PARALLEL SAFE BEGIN ATOMIC
    SELECT '', 0, '', '', false, false
    UNION ALL SELECT $1, $2, $3, $4, $5, $6 WHERE $1 <> ''
    UNION ALL SELECT * FROM unpack_enrollments($7) WHERE $7 IS NOT NULL;
END;

-- Stands in for a dozen texts in a unique index, which they could outgrow.
CREATE FUNCTION key_of(text) RETURNS bytea LANGUAGE sql STABLE PARALLEL SAFE
RETURN substr(sha256(convert_to($1, 'UTF8')), 1, 16);

CREATE FUNCTION histogram_add(a bigint[], b bigint[]) RETURNS bigint[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN ARRAY[{bins: a[@] + b[@]}];
CREATE AGGREGATE histogram_sum(bigint[]) (
    SFUNC = histogram_add, COMBINEFUNC = histogram_add, STYPE = bigint[], PARALLEL = SAFE);

-- Where a bin starts. Bins count from 1.
CREATE FUNCTION histogram_edge_ms(bin integer) RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN bin <= 16 THEN 2 * (bin - 1) ELSE (8 + (bin - 1) % 8) << ((bin - 1) / 8) END;

CREATE FUNCTION histogram_percentile(histogram bigint[], share float8) RETURNS float8
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN (
    SELECT histogram_edge_ms(bin + 1)
        - (histogram_edge_ms(bin + 1) - histogram_edge_ms(bin)) * (upto - share * total) / commands
    FROM (SELECT bin::integer, commands, sum(commands) OVER (ORDER BY bin) AS upto,
                 sum(commands) OVER () AS total
          FROM unnest(histogram) WITH ORDINALITY AS h(commands, bin)) bins
    WHERE commands > 0 AND upto >= share * total ORDER BY bin LIMIT 1);

CREATE TABLE pending_time_totals (
    minute timestamptz NOT NULL, {enrollment columns}, other_enrollments jsonb, {attribute columns},
    {sums: @ bigint NOT NULL}, {tallies: @ bigint NOT NULL}, histogram bigint[] NOT NULL
);
CREATE TABLE folded_time_totals (
    grain text NOT NULL, bucket timestamptz NOT NULL, {enrollment columns}, {attribute columns},
    {sums: @ bigint NOT NULL}, {tallies: @ bigint NOT NULL}, histogram bigint[] NOT NULL,
    key bytea NOT NULL, PRIMARY KEY (grain, experiment, bucket, key)
) WITH (fillfactor = 85);
CREATE INDEX ON folded_time_totals (grain, bucket);

CREATE TABLE pending_player_totals (
    hour timestamptz NOT NULL, player text COLLATE "C" NOT NULL, match_id text NOT NULL,
    {enrollment columns}, other_enrollments jsonb, {attribute columns},
    first_time timestamptz NOT NULL, last_time timestamptz NOT NULL, {sums: @ bigint NOT NULL}
);
CREATE TABLE folded_player_totals (
    grain text NOT NULL, bucket timestamptz NOT NULL, {enrollment columns},
    unit text COLLATE "C" NOT NULL, player text COLLATE "C" NOT NULL, {attribute columns},
    first_time timestamptz NOT NULL, last_time timestamptz NOT NULL, {sums: @ bigint NOT NULL},
    key bytea NOT NULL, PRIMARY KEY (grain, experiment, bucket, key)
) WITH (fillfactor = 70);
CREATE INDEX ON folded_player_totals (player);

CREATE TABLE shadow_totals (
    bucket timestamptz NOT NULL, {enrollment columns}, {attribute columns},
    shadow_policy text NOT NULL, windows bigint NOT NULL, {scores: @ bigint NOT NULL},
    key bytea NOT NULL, PRIMARY KEY (experiment, bucket, key)
) WITH (fillfactor = 85);

-- `exposures` grows with every connection, and this only with the players.
CREATE TABLE exposed_players (
    {enrollment columns}, unit text COLLATE "C" NOT NULL, player text COLLATE "C" NOT NULL,
    {attribute columns}, first_time timestamptz NOT NULL, last_time timestamptz NOT NULL,
    key bytea NOT NULL, PRIMARY KEY (experiment, key)
) WITH (fillfactor = 85);
CREATE INDEX ON exposed_players (player);

CREATE FUNCTION roll_up_exposures() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$ BEGIN
    INSERT INTO exposed_players AS t
    SELECT {enrollment}, unit, player, {attributes}, min(time), max(time),
           key_of(ROW({enrollment}, unit, player, {attributes})::text) AS key
    FROM (SELECT *, CASE WHEN by_match THEN match_id ELSE player END AS unit FROM changed) c
    GROUP BY {enrollment}, unit, player, {attributes} ORDER BY experiment, key
    ON CONFLICT (experiment, key) DO UPDATE
    SET first_time = least(t.first_time, excluded.first_time),
        last_time = greatest(t.last_time, excluded.last_time);
    RETURN NULL;
END $$;
CREATE TRIGGER added AFTER INSERT ON exposures REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION roll_up_exposures();

CREATE VIEW time_totals AS
SELECT grain, bucket, {enrollment}, {attributes}, {sums}, {tallies}, histogram
FROM folded_time_totals
UNION ALL
SELECT grain, date_bin(width, minute, 'epoch'), {enrollment: e.@}, {attributes}, {sums}, {tallies},
       histogram
FROM pending_time_totals p, scopes({enrollment: p.@}, other_enrollments) e,
     (VALUES ('minute', interval '1 minute'), ('hour', '1 hour'), ('day', '24 hours')) g(grain, width);

CREATE VIEW player_totals AS
SELECT grain, bucket, {enrollment}, unit, player, {attributes}, first_time, last_time, {sums}
FROM folded_player_totals
UNION ALL
SELECT grain, CASE grain WHEN 'hour' THEN hour ELSE 'epoch' END, {enrollment: e.@},
       CASE WHEN e.by_match THEN match_id ELSE player END, player, {attributes},
       first_time, last_time, {sums}
FROM pending_player_totals p, scopes({enrollment: p.@}, other_enrollments) e,
     (VALUES ('hour'), ('all')) g(grain);

-- A deleted row is subtracted from the totals over time. A player's own totals are deleted whole,
-- by forget_player. With no statistics on `changed`, the planner would sort it to find few groups.
CREATE FUNCTION roll_up_windows() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET work_mem = '64MB'
SET enable_sort = off AS $$
DECLARE
    sign constant bigint := CASE TG_OP WHEN 'DELETE' THEN -1 ELSE 1 END;
BEGIN
    INSERT INTO pending_time_totals
    SELECT date_bin('1 minute', time, 'epoch') AS minute, {enrollment}, other_enrollments,
           {attributes}, sign * count(*), {counts: sign * sum(@)::bigint},
           {kinds: sign * count(*) FILTER (WHERE signal_kind = '@')},
           sign * count(*) FILTER (WHERE flagged),
           ARRAY[{bins: sign * coalesce(sum(histogram[@]), 0)}]
    FROM changed GROUP BY minute, {enrollment}, other_enrollments, {attributes};

    -- A batch seldom has two windows of one player, so grouping would cost much and save nothing.
    INSERT INTO pending_player_totals
    SELECT date_bin('1 hour', time, 'epoch'), player, match_id, {enrollment}, other_enrollments,
           {attributes}, time, time, sign, {counts: sign * @}
    FROM changed;
    RETURN NULL;
END $$;
CREATE TRIGGER added AFTER INSERT ON windows REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION roll_up_windows();
CREATE TRIGGER removed AFTER DELETE ON windows REFERENCING OLD TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION roll_up_windows();

-- Shadow scores are a small sample, so they are folded at once, in key order against deadlocks.
CREATE FUNCTION roll_up_shadow_scores() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    sign constant bigint := CASE TG_OP WHEN 'DELETE' THEN -1 ELSE 1 END;
BEGIN
    INSERT INTO shadow_totals AS t
    SELECT date_bin('1 hour', time, 'epoch') AS bucket, {enrollment: e.@}, {attributes},
           shadow_policy, sign * count(*), {scores: sign * sum(@)::bigint},
           key_of(ROW({enrollment: e.@}, {attributes}, shadow_policy)::text) AS key
    FROM changed c, scopes({enrollment: c.@}, other_enrollments) e
    GROUP BY bucket, {enrollment: e.@}, {attributes}, shadow_policy ORDER BY bucket, key
    ON CONFLICT (experiment, bucket, key) DO UPDATE
    SET windows = t.windows + excluded.windows, {scores: @ = t.@ + excluded.@};
    IF sign < 0 THEN
        DELETE FROM shadow_totals WHERE windows <= 0;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER added AFTER INSERT ON shadow_scores REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION roll_up_shadow_scores();
CREATE TRIGGER removed AFTER DELETE ON shadow_scores REFERENCING OLD TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION roll_up_shadow_scores();

-- Changes no figure, only how fast the views answer.
CREATE FUNCTION fold_totals() RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET work_mem = '128MB' AS $$
DECLARE
    emptied tid[];
BEGIN
    PERFORM pg_advisory_xact_lock(7553, 2);

    WITH moved AS (DELETE FROM pending_time_totals RETURNING *), minutes AS (
        SELECT minute, {enrollment}, other_enrollments, {attributes}, {sums: sum(@)::bigint AS @},
               {tallies: sum(@)::bigint AS @}, histogram_sum(histogram) AS histogram
        FROM moved GROUP BY minute, {enrollment}, other_enrollments, {attributes}
    ), folded AS (
        INSERT INTO folded_time_totals AS t
        SELECT grain, date_bin(width, minute, 'epoch') AS bucket, {enrollment: e.@}, {attributes},
               {sums: sum(@)}, {tallies: sum(@)}, histogram_sum(histogram),
               key_of(ROW({enrollment: e.@}, {attributes})::text)
        FROM minutes p, scopes({enrollment: p.@}, other_enrollments) e,
             (VALUES ('minute', interval '1 minute'), ('hour', '1 hour'), ('day', '24 hours'))
                 g(grain, width)
        GROUP BY grain, bucket, {enrollment: e.@}, {attributes}
        ON CONFLICT (grain, experiment, bucket, key) DO UPDATE
        SET {sums: @ = t.@ + excluded.@}, {tallies: @ = t.@ + excluded.@},
            histogram = histogram_add(t.histogram, excluded.histogram)
        RETURNING ctid, windows)
    SELECT array_agg(ctid) INTO emptied FROM folded WHERE windows <= 0;
    DELETE FROM folded_time_totals WHERE ctid = ANY (emptied);

    WITH moved AS (DELETE FROM pending_player_totals RETURNING *), hours AS (
        SELECT hour, player, match_id, {enrollment}, other_enrollments, {attributes},
               min(first_time) AS first_time, max(last_time) AS last_time,
               {sums: sum(@)::bigint AS @}
        FROM moved GROUP BY hour, player, match_id, {enrollment}, other_enrollments, {attributes}
    ), scoped AS (
        SELECT hour, {enrollment: e.@}, CASE WHEN e.by_match THEN match_id ELSE player END AS unit,
               player, {attributes}, first_time, last_time, {sums}
        FROM hours p, scopes({enrollment: p.@}, other_enrollments) e
    ), folded AS (
        INSERT INTO folded_player_totals AS t
        SELECT grain, CASE grain WHEN 'hour' THEN hour ELSE 'epoch' END AS bucket, {enrollment},
               unit, player, {attributes}, min(first_time), max(last_time), {sums: sum(@)},
               key_of(ROW({enrollment}, unit, player, {attributes})::text)
        FROM scoped, (VALUES ('hour'), ('all')) g(grain)
        GROUP BY player, grain, bucket, {enrollment}, unit, {attributes}
        ON CONFLICT (grain, experiment, bucket, key) DO UPDATE
        SET first_time = least(t.first_time, excluded.first_time),
            last_time = greatest(t.last_time, excluded.last_time), {sums: @ = t.@ + excluded.@}
        RETURNING ctid, windows)
    SELECT array_agg(ctid) INTO emptied FROM folded WHERE windows <= 0;
    DELETE FROM folded_player_totals WHERE ctid = ANY (emptied);
END $$;

CREATE VIEW player_windows AS
SELECT time, server, session, sequence, player, match_id, nullif(experiment, '') AS experiment,
       phase, nullif(arm, '') AS arm, nullif(cohort, '') AS cohort, forced, by_match,
       other_enrollments, {attributes}, world_policy, pacing, {counts}, histogram,
       extrapolated + predicted AS starved,
       (extrapolated + predicted)::float8 / nullif(commands, 0) AS starved_share,
       buffering_us::float8 / 1000 / nullif(commands, 0) AS buffering_ms,
       offset_moved_us::float8 / nullif(played_us, 0) AS dilation,
       signal_kind, flagged, target_us, offset_us, signal_us, window_us, need_us, risk, reason
FROM windows;

CREATE VIEW experiment_windows AS
SELECT time, server, session, sequence, player, match_id, {enrollment: e.@},
       CASE WHEN e.by_match THEN match_id ELSE player END AS unit, {attributes}, world_policy,
       pacing, {counts}, histogram, signal_kind, flagged
FROM windows w, scopes({enrollment: w.@}, other_enrollments) e WHERE e.experiment <> '';

-- The rows of player_totals that cover exactly the windows begun from `since` up to `until`,
-- either of which may be NULL. Only an hour that the range cuts through is read from raw rows.
CREATE FUNCTION player_totals_between(scope text, since timestamptz, until timestamptz)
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
           min(time), max(time), count(*), {counts: sum(@)::bigint}
    FROM (SELECT * FROM windows WHERE time >= low AND time < least(first_hour, high)
          UNION ALL
          SELECT * FROM windows WHERE time >= greatest(end_hour, first_hour, low) AND time < high) w,
         scopes({enrollment: w.@}, other_enrollments) e
    WHERE e.experiment = scope
    GROUP BY player, hour, {enrollment: e.@}, own_unit, {attributes};
END $$;
$sql$);

DROP FUNCTION pg_temp.run;

-- One key for the whole fleet, which no game server needs and the read-only role cannot read.
CREATE TABLE pseudonym_key (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    key bytea NOT NULL CHECK (length(key) = 32)
);
INSERT INTO pseudonym_key (key) VALUES (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

-- The first 128 bits of HMAC-SHA-256 (RFC 2104) of the id's UTF-8, in hex.
CREATE FUNCTION pseudonym(id text) RETURNS text LANGUAGE sql STABLE STRICT RETURN (
    SELECT left(encode(sha256(outer_pad || sha256(inner_pad || convert_to(id, 'UTF8'))), 'hex'), 32)
    FROM (SELECT string_agg(set_byte('\x00', 0, byte # 54), '' ORDER BY place) AS inner_pad,
                 string_agg(set_byte('\x00', 0, byte # 92), '' ORDER BY place) AS outer_pad
          FROM (SELECT place, CASE WHEN place < 32 THEN get_byte(key, place) ELSE 0 END AS byte
                FROM pseudonym_key, generate_series(0, 63) place) block) pads);

-- Keeps out rows that were still in a spool when their player was forgotten.
CREATE TABLE forgotten_players (
    player text COLLATE "C" PRIMARY KEY, forgotten_at timestamptz NOT NULL
);

-- Deletes all that is stored under a pseudonym, and returns how many windows that was.
CREATE FUNCTION forget_player(who text) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    deleted bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(7553, 2);
    -- Writers share this lock from reading forgotten_players until they commit.
    PERFORM pg_advisory_xact_lock(7553, 3);
    INSERT INTO forgotten_players VALUES (who, clock_timestamp())
    ON CONFLICT (player) DO UPDATE SET forgotten_at = excluded.forgotten_at;
    DELETE FROM windows WHERE player = who;
    GET DIAGNOSTICS deleted = ROW_COUNT;
    DELETE FROM pending_player_totals WHERE player = who;
    DELETE FROM folded_player_totals WHERE player = who;
    DELETE FROM shadow_scores WHERE player = who;
    DELETE FROM recordings WHERE player = who;
    DELETE FROM exposures WHERE player = who;
    DELETE FROM exposed_players WHERE player = who;
    DELETE FROM set_aside WHERE player = who;
    RETURN deleted;
END $$;

CREATE TABLE retention (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    windows_days integer NOT NULL DEFAULT 30 CHECK (windows_days BETWEEN 1 AND 36500),
    recordings_days integer NOT NULL DEFAULT 14 CHECK (recordings_days BETWEEN 1 AND 36500),
    totals_days integer NOT NULL DEFAULT 400 CHECK (totals_days BETWEEN windows_days AND 36500),
    folded_at timestamptz NOT NULL DEFAULT now(),
    expired_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO retention DEFAULT VALUES;

-- Deletes the UTC days that are past their retention, and returns how many partitions went.
CREATE FUNCTION expire() RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT SET timezone = 'UTC' AS $$
DECLARE
    keep retention;
    child regclass;
    dropped bigint := 0;
BEGIN
    PERFORM fold_totals();
    SELECT * INTO keep FROM retention;
    DELETE FROM folded_time_totals WHERE grain = 'minute' AND bucket < current_date - keep.windows_days;
    DELETE FROM folded_time_totals WHERE grain IN ('hour', 'day') AND bucket < current_date - keep.totals_days;
    DELETE FROM folded_player_totals WHERE last_time < current_date - keep.totals_days;
    DELETE FROM shadow_totals WHERE bucket < current_date - keep.totals_days;
    DELETE FROM exposures WHERE time < current_date - keep.totals_days;
    DELETE FROM exposed_players WHERE last_time < current_date - keep.totals_days;
    DELETE FROM forgotten_players WHERE forgotten_at < current_date - keep.totals_days;
    DELETE FROM set_aside WHERE stored_at < current_date - keep.windows_days;
    -- Dropping waits for every reader, and all writers queue behind it: better to try again later.
    SET LOCAL lock_timeout = '2s';
    FOR child IN
        SELECT inhrelid FROM pg_inherits JOIN pg_class ON oid = inhrelid
        JOIN (VALUES ('windows', keep.windows_days), ('shadow_scores', keep.windows_days),
                     ('recordings', keep.recordings_days), ('server_health', keep.windows_days))
            kept(parent, days) ON inhparent = parent::regclass
        WHERE substring(relname FROM '_(\d{8})$') < to_char(current_date - days, 'YYYYMMDD')
        -- One transaction can hold only so many locks. The next call drops the rest.
        ORDER BY relname LIMIT 100
    LOOP
        EXECUTE format('DROP TABLE %s', child);
        dropped := dropped + 1;
    END LOOP;
    RETURN dropped;
END $$;
