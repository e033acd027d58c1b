SELECT coalesce(json_agg(s ORDER BY time), '[]') FROM (
    SELECT {time}, {measures} FROM (
        SELECT {step} AS step, * FROM (
            SELECT time AS bucket, * FROM windows
            WHERE player = $12 AND time >= $1 AND time < $2 AND {matches} AND {enrolled}) w) own
    GROUP BY step) s
