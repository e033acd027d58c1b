-- The first and the last second of the range's windows, and the shortest step that shows no false gaps.
-- That is a usual row's length: a long one is cut up instead. Rows end on a tick, so one of 5 s may
-- last 5.008 s. There is no step if some sum up several intervals, since those end with a minute.
WITH near AS MATERIALIZED (
    SELECT extract(epoch FROM time)::float8 AS began, (played_us + away_us)::float8 / 1e6 AS length_s, intervals
    FROM windows WHERE time >= {lookback} AND time < $2
), usual AS (
    SELECT greatest(ceil(percentile_disc(0.5) WITHIN GROUP (ORDER BY length_s) - 0.1), 1) AS step FROM near
)
SELECT json_build_array(
    floor(min(began))::bigint, floor(max(drawn_until))::bigint + 1,
    CASE WHEN max(intervals) = 1 THEN max(step)::bigint END)
FROM near, usual,
    LATERAL (SELECT began + CASE WHEN length_s > 1.5 * step THEN length_s ELSE 0 END AS drawn_until) d
WHERE drawn_until >= extract(epoch FROM $1)
