SELECT coalesce(json_agg(s ORDER BY time), '[]') FROM (
    SELECT {time}, {measures} FROM (
        SELECT {step} AS step, * FROM (
            -- A calm row is spread evenly over its intervals, beside the bad rows' finer detail.
            SELECT time + (played_us + away_us) * part / intervals * interval '1 microsecond' AS bucket, {parts}
            FROM windows, generate_series(0, intervals - 1) part
            WHERE player = $12 AND time >= $1 - interval '1 minute' AND time < $2 AND {matches} AND {enrolled}) w
        WHERE bucket >= $1 AND bucket < $2) own
    GROUP BY step) s
