-- Each player's sums in each unit, cohort and platform of a phase, in the order that a Reader needs.
--   $1, $4, $5  the experiment, the phase, and whether its simulated players are read
--   $2, $3      the times to sum over
--   $6 to $9    the platform, region, connection and build
--   $10         when the experiment began
--   $11, $12    whether next-day return is needed, and the outcomes' declarations if they are
--   $13, $14    the times that the whole report covers
DECLARE players SCROLL CURSOR FOR
WITH seen AS MATERIALIZED (
    SELECT {labels}, min(first_time) AS first_time, max(last_time) AS last_time, ARRAY[{sums}] AS sums
    FROM (
        SELECT {labels}, first_time, last_time, true AS in_range, {columns}
        FROM {totals} t WHERE {wanted}
        UNION ALL
        -- A player who was exposed and left no rows has sums of zero. Single exposures are read only
        -- for a player who has some on both sides of the range.
        SELECT {labels}, first_time, NULL,
            last_time >= coalesce($2, '-infinity') AND first_time < coalesce($3, 'infinity')
            AND ($2 IS NULL OR $3 IS NULL OR first_time >= $2 OR last_time < $3 OR (
                SELECT true FROM exposures e
                WHERE (e.player, e.experiment, e.arm, e.cohort, e.platform, e.forced)
                        = (p.player, $1, p.arm, p.cohort, p.platform, p.forced)
                    AND (NOT e.by_match OR e.match_id = p.unit)
                    AND time >= $2 AND time < $3 AND {wanted} LIMIT 1)),
            {zeros}
        FROM exposed_players p WHERE experiment = $1 AND {wanted}
        UNION ALL
        -- A row from before the range is an exposure too.
        SELECT {labels}, first_time, NULL, false, {zeros} FROM player_totals
        WHERE grain = 'all' AND experiment = $1 AND first_time < $2 AND {wanted}
    ) parts GROUP BY {labels} HAVING bool_or(in_range)
), earlier AS (
    -- The whole hours of the two weeks before the experiment began.
    SELECT player, ARRAY[{sums}] AS sums FROM player_totals
    WHERE grain = 'hour' AND experiment = '' AND simulated = $5
        AND bucket BETWEEN $10 - interval '336 hours' AND $10 - interval '1 hour'
        AND player IN (SELECT player FROM player_totals WHERE grain = 'all' AND experiment = $1 AND phase = $4)
    GROUP BY player
), returned AS (
    -- Any play counts, in the experiment or not, so that a pause does not look like players leaving.
    SELECT DISTINCT player, s.first_time FROM seen s JOIN player_totals h USING (player)
    WHERE $11 AND s.first_time + interval '48 hours' <= least(now(), $14)
        AND h.grain = 'hour' AND h.experiment = '' AND h.simulated = $5
        AND h.bucket > $10 + interval '22 hours'
        AND h.last_time >= s.first_time + interval '24 hours'
        AND h.first_time < s.first_time + interval '48 hours'
), valued AS (
    SELECT * FROM unit_outcomes($12, $1, $4, $5, $13, $14) WHERE $12 IS NOT NULL
)
SELECT s.unit, cohort, s.player, arm, platform, forced, s.first_time,
    coalesce(s.last_time, s.first_time), s.sums, earlier.sums,
    CASE WHEN $11 AND s.first_time + interval '48 hours' <= least(now(), $14)
        THEN returned.player IS NOT NULL END,
    numerators, denominators
FROM seen s
LEFT JOIN earlier ON earlier.player = s.player
LEFT JOIN returned ON (returned.player, returned.first_time) = (s.player, s.first_time)
LEFT JOIN valued ON valued.unit COLLATE "C" = s.unit
ORDER BY s.unit, cohort COLLATE "C", s.player
