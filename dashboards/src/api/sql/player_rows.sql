-- The player's rows that overlap the range, with times in microseconds. A row is dated by its start, and
-- stays open through a silence, so it holds play, then `unheard` commands in an outage, then time away.
WITH own AS NOT MATERIALIZED (
    SELECT *, began + played_us - played_us * unheard / greatest(commands, 1) AS heard_until,
        began + played_us AS played_until, began + played_us + away_us AS ended
    FROM player_windows,
        LATERAL (SELECT (extract(epoch FROM time) * 1e6)::bigint AS began,
            -- A player stands still once no command has come for 500 ms.
            CASE WHEN stood_still > 0 THEN least(predicted, stood_still + 500000 * commands / greatest(played_us, 1))
                ELSE 0 END AS unheard) parts
    WHERE player = $12 AND time >= $1 - interval '1 hour' AND time < $2 AND {matches} AND {enrolled}
        AND time + greatest(played_us + away_us, 1) * interval '1 microsecond' > $1
), bounds AS (
    SELECT (extract(epoch FROM $1) * 1e6)::bigint AS since, (extract(epoch FROM $2) * 1e6)::bigint AS until,
        $3 * 1000000 AS step_us
)
