-- A studio's own outcomes. docs/outcomes.md describes them.

-- `player` is a pseudonym, or '' for a value of a whole match. `experiment` is '' unless the value
-- is for one phase alone. `key` is a keyed hash of the sender's id for the value, or else of its
-- time and amount, and `repeat` numbers the equal lines of one file.
CREATE TABLE outcomes (
    player text COLLATE "C" NOT NULL, match_id text COLLATE "C" NOT NULL DEFAULT '',
    name text COLLATE "C" NOT NULL, time timestamptz, value float8 NOT NULL,
    experiment text NOT NULL DEFAULT '', phase integer NOT NULL DEFAULT 0,
    key text COLLATE "C" NOT NULL, repeat integer NOT NULL DEFAULT 1,
    stored_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (player, name, match_id, key, repeat)
);
CREATE INDEX ON outcomes ((coalesce(time, stored_at)));
CREATE INDEX ON outcomes (name, stored_at) WHERE time IS NULL;

-- Each exposed unit's numerator and denominator for each of the `declared` outcomes, which are the
-- JSON of an experiment's. A denominator of 0 leaves the unit out. `since` and `until` may be NULL.
CREATE FUNCTION unit_outcomes(
    declared jsonb, experiment text, phase integer, simulated boolean,
    since timestamptz, until timestamptz)
RETURNS TABLE (unit text, numerators float8[], denominators float8[]) LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT SET timezone = 'UTC' SET jit = off SET work_mem = '64MB'
SET enable_nestloop = off SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_column
DECLARE
    low constant timestamptz := coalesce(since, '-infinity');
    high constant timestamptz := coalesce(until, 'infinity');
    names constant text[] := ARRAY(
        SELECT lower(d ->> key COLLATE "C")
        FROM jsonb_array_elements(declared) d, unnest('{name, numerator, denominator}'::text[]) key);
BEGIN
    IF jsonb_array_length(declared) = 0 THEN
        RETURN;
    END IF;
    RETURN QUERY
    WITH declarations AS MATERIALIZED (
        SELECT place, d ->> 'kind' AS kind, d ->> 'missing' = 'skip' AS skips, above,
               lower(d ->> 'denominator' COLLATE "C") AS below,
               coalesce((d ->> 'delay')::interval, '0') AS delay, (d ->> 'period')::interval AS period,
               (SELECT max(stored_at) FROM outcomes WHERE name = above AND time IS NULL) AS undated_at
        FROM jsonb_array_elements(declared) WITH ORDINALITY AS listed(d, place),
             lower(coalesce(d ->> 'numerator', d ->> 'name') COLLATE "C") above
    ), members AS MATERIALIZED (
        SELECT unit, player, bool_or(by_match) AS by_match, min(first_time) AS first_time,
               max(last_time) AS last_time
        FROM (SELECT unit, player, by_match, first_time, last_time FROM player_totals
              WHERE grain = 'all' AND experiment = $2 AND phase = $3 AND simulated = $4
              UNION ALL
              SELECT unit, player, by_match, first_time, last_time FROM exposed_players
              WHERE experiment = $2 AND phase = $3 AND simulated = $4) seen
        GROUP BY unit, player
    ), units AS MATERIALIZED (
        -- A value's time may have lost its fraction of a second.
        SELECT unit, bool_or(by_match) AS by_match,
               date_trunc('second', min(first_time)) AS exposed
        FROM members GROUP BY unit HAVING max(last_time) >= low
    ), wanted AS NOT MATERIALIZED (
        SELECT * FROM outcomes
        WHERE name = ANY (names) AND (time IS NULL OR time >= low AND time < high)
            AND (experiment = '' OR experiment = $2 AND phase IN (0, $3))
    ), sums AS (
        -- A match gets the values that name it, and those of its players that name no match.
        SELECT unit, place, sum(value) FILTER (WHERE name = above) AS above_sum,
               bool_or(value <> 0) AS happened, sum(value) FILTER (WHERE name = below) AS below_sum
        FROM (SELECT unit, name, time, value FROM members JOIN wanted USING (player)
              WHERE NOT by_match OR match_id = ''
              UNION ALL
              SELECT unit, name, time, value FROM units JOIN wanted ON match_id = unit
              WHERE by_match) own
        JOIN units USING (unit)
        JOIN (SELECT *, unnest(ARRAY[above, below]) AS name FROM declarations) d USING (name)
        WHERE time IS NULL
            OR time >= exposed + delay AND (period IS NULL OR time < exposed + delay + period)
        GROUP BY unit, place
    ), pairs AS (
        -- A unit waits for the end of its period, whether it has a value or not. Values with no
        -- time are final, so they end the wait of every unit that was exposed before they came.
        SELECT unit, place, kind, happened, above_sum, below_sum,
               (happened IS NOT NULL OR NOT skips)
               AND (exposed + delay + coalesce(period, '0') <= least(now(), high)
                    OR period IS NULL AND delay = '0' OR undated_at >= exposed) IS TRUE AS counts
        FROM units CROSS JOIN declarations LEFT JOIN sums USING (unit, place)
    )
    SELECT unit,
           array_agg(CASE WHEN NOT counts THEN 0 WHEN kind = 'share' THEN (happened IS TRUE)::integer
                          ELSE coalesce(above_sum, 0) END ORDER BY place),
           array_agg(CASE WHEN NOT counts THEN 0 WHEN kind = 'ratio' THEN coalesce(below_sum, 0)
                          ELSE 1 END ORDER BY place)
    FROM pairs GROUP BY unit;
END $$;
