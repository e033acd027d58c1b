-- Background jobs, retention that doubts the clock, and Postgres as people run it.

-- A later migration that only adds inserts its own number here. A binary goes on with a schema
-- that is newer than itself if every version that it does not know is listed.
CREATE TABLE additive_migrations (version bigint PRIMARY KEY);

-- Work that one process at a time does for the whole fleet. The turn is taken, or the fleet rests,
-- from `changed_at` to `next_at`. Outside that span anyone may take it, so a clock that was ahead
-- and has come back delays nothing.
CREATE TABLE jobs (
    name text PRIMARY KEY,
    turn bigint NOT NULL DEFAULT 1,
    changed_at timestamptz NOT NULL DEFAULT now(),
    next_at timestamptz NOT NULL,
    took_seconds float8 NOT NULL DEFAULT 0,
    succeeded_at timestamptz,
    overdue_at timestamptz NOT NULL,
    problem text
);

-- A success that lies in the future was recorded under a wrong clock, and says nothing of now.
CREATE VIEW job_health AS
SELECT name AS job, succeeded_at,
       (now() > overdue_at OR coalesce(succeeded_at > now() + interval '1 minute', false))
           AND (name NOT LIKE 'guardrails%'
                OR EXISTS (SELECT FROM stored_phases WHERE ended_at IS NULL AND NOT simulation))
           AS is_stopped,
       problem
FROM jobs;

ALTER TABLE retention
    DROP folded_at,
    -- The time by which retention goes. It follows the clock, in steps of limited size.
    ADD trusted_time timestamptz NOT NULL DEFAULT now(),
    -- Earlier days are archived or dropped. Their rows are refused: a repeat could not be told.
    ADD closed_before timestamptz NOT NULL DEFAULT '-infinity',
    -- Only earlier days may be deleted. NULL if no archive is kept.
    ADD archived_before timestamptz;

-- The days that an earlier version dropped are in the totals, and have no partition.
UPDATE retention SET expired_at = '-infinity', closed_before = coalesce((
    SELECT max(bucket) + interval '24 hours' FROM folded_time_totals
    WHERE grain = 'day' AND experiment = ''
        AND bucket < coalesce((SELECT date_bin('24 hours', min(time), 'epoch') FROM windows), now() - interval '24 hours')
), '-infinity');

-- Functions kept the search path of whoever made them, by default "$user", public. In a schema that
-- is named after its owner, no other role could then run them. Since this version, migrations run
-- with a path that names the schema.
DO $$
DECLARE
    stored constant text := (
        SELECT setting FROM pg_proc, unnest(proconfig) setting
        WHERE oid = 'forget_player'::regproc AND setting LIKE 'search_path=%');
    own constant pg_class := (SELECT pg_class FROM pg_class WHERE oid = 'windows'::regclass);
    name text;
BEGIN
    FOR name IN
        SELECT oid::regprocedure FROM pg_proc
        WHERE (pronamespace, proowner) = (own.relnamespace, own.relowner) AND stored = ANY (proconfig)
    LOOP
        EXECUTE format('ALTER ROUTINE %s SET search_path FROM CURRENT', name);
    END LOOP;

    -- A table that is published for logical replication refuses deletes unless it has an identity.
    FOR name IN
        SELECT oid::regclass FROM pg_class c
        WHERE (relnamespace, relowner) = (own.relnamespace, own.relowner) AND relkind IN ('r', 'p')
            AND relreplident = 'd' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
    LOOP
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', name);
    END LOOP;
END $$;

-- Only a table's owner may add or drop its partitions, so the two functions below run as the owner.
-- This holds their caller to the right that changing the same rows would take.
CREATE FUNCTION require_right(parent text, needed text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$ BEGIN
    IF NOT has_table_privilege(coalesce(nullif(current_setting('role'), 'none'), session_user), quote_ident(parent), needed)
        OR NOT EXISTS (SELECT FROM pg_class WHERE oid = quote_ident(parent)::regclass AND relkind = 'p'
                           AND relnamespace = quote_ident(current_schema)::regnamespace)
    THEN
        RAISE insufficient_privilege USING MESSAGE = format('permission denied for table %s', parent);
    END IF;
END $$;

-- Gives `parent` a partition for each UTC day from `since` to `until`, both included.
CREATE OR REPLACE FUNCTION ensure_partitions(parent text, since timestamptz, until timestamptz) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET timezone = 'UTC' SET datestyle = 'ISO' AS $$
DECLARE
    day timestamptz;
    child text;
BEGIN
    FOR day IN SELECT generate_series(date_trunc('day', since), until, '1 day') LOOP
        child := parent || to_char(day, '_YYYYMMDD');
        CONTINUE WHEN to_regclass(quote_ident(child)) IS NOT NULL;
        PERFORM require_right(parent, 'INSERT');
        PERFORM pg_advisory_xact_lock(7553, 1);
        -- to_regclass may answer from a cache that predates the wait for the lock.
        CONTINUE WHEN EXISTS (
            SELECT FROM pg_class JOIN pg_inherits ON inhrelid = oid
            WHERE relname = child AND inhparent = quote_ident(parent)::regclass);
        -- Unlike CREATE TABLE ... PARTITION OF, attaching blocks no reader and no writer.
        EXECUTE format('CREATE TABLE %I (LIKE %I INCLUDING DEFAULTS INCLUDING CONSTRAINTS)',
                       child, parent);
        EXECUTE format('ALTER TABLE %I ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)',
                       parent, child, day, day + interval '1 day');
    END LOOP;
END $$;

-- Drops the partition of `parent` for one UTC day.
CREATE FUNCTION drop_partition(parent text, day date) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET lock_timeout = '300ms' AS $$ BEGIN
    PERFORM require_right(parent, 'DELETE');
    -- This waits for every reader, and all writers queue behind it: better to try again later.
    EXECUTE format('LOCK TABLE ONLY %I', parent);
    -- Autovacuum gives way only after a second.
    SET LOCAL lock_timeout = '2s';
    EXECUTE format('DROP TABLE IF EXISTS %I', parent || to_char(day, '_YYYYMMDD'));
END $$;

-- Retention now runs as many short statements, which a function cannot commit one by one.
DROP FUNCTION expire();

-- Deletes all that is stored under a pseudonym, and returns how many windows that was.
CREATE OR REPLACE FUNCTION forget_player(who text) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    deleted bigint;
    name text;
BEGIN
    PERFORM pg_advisory_xact_lock(7553, 2);
    -- Writers share this lock from reading forgotten_players until they commit.
    PERFORM pg_advisory_xact_lock(7553, 3);
    INSERT INTO forgotten_players VALUES (who, clock_timestamp())
    ON CONFLICT (player) DO UPDATE SET forgotten_at = excluded.forgotten_at;
    -- First, because its trigger writes to other tables.
    DELETE FROM windows WHERE player = who;
    GET DIAGNOSTICS deleted = ROW_COUNT;
    -- Every table with pseudonyms, so that a later migration's is not missed.
    FOR name IN
        SELECT c.oid::regclass
        FROM pg_class own JOIN pg_class c USING (relnamespace, relowner)
        JOIN pg_attribute ON attrelid = c.oid AND attname = 'player' AND attcollation = '"C"'::regcollation
        WHERE own.oid = 'windows'::regclass AND c.relkind IN ('r', 'p') AND NOT c.relispartition
            AND c.relname NOT IN ('windows', 'forgotten_players')
    LOOP
        EXECUTE format('DELETE FROM %s WHERE player = $1', name) USING who;
    END LOOP;
    RETURN deleted;
END $$;
