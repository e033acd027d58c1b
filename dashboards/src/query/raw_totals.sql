-- The windows themselves, in the shape of time_totals. A row that is much longer than a step ($3),
-- as in an outage, is cut at each step's edge. Its counts are shared out by time, and keep their sums.
(SELECT * FROM (
    SELECT bucket, e.experiment, e.phase, e.arm, e.forced, policy, platform, region, connection, build,
        simulated, begins AS windows, {own_sums}, {own_kinds}, bins AS histogram
    FROM windows w,
        LATERAL (SELECT (played_us + away_us)::float8 / 1e6 AS length_s) l,
        LATERAL (
            SELECT time AS bucket, 1 AS begins, 0::float8 AS since, 1::float8 AS upto, histogram AS bins
            WHERE length_s <= 1.5 * $3
            UNION ALL
            SELECT greatest(time, edge), (edge <= time)::integer, since, upto,
                ARRAY(SELECT (bin * upto)::integer - (bin * since)::integer FROM unnest(histogram) bin)
            FROM generate_series(date_bin($3 * interval '1 second', time, 'epoch'),
                     least(time + (length_s - 1e-6) * interval '1 second', $2), $3 * interval '1 second') edge,
                LATERAL (SELECT extract(epoch FROM edge - time)::float8 AS into_s) i,
                LATERAL (SELECT greatest(into_s / nullif(length_s, 0), 0) AS since,
                                least((into_s + $3) / nullif(length_s, 0), 1) AS upto) shares
            WHERE length_s > 1.5 * $3) piece,
        scopes(w.experiment, w.phase, w.arm, w.cohort, w.forced, w.by_match, other_enrollments) e
    WHERE time >= {lookback} AND time < $2) raw
WHERE bucket >= $1 AND bucket < $2 AND {scope} AND {matches})
