-- The newest results of one test ($1), and one of them in full: that with the id $3, however old, or
-- else the newest. Without $1, the test is that result's.
WITH results AS NOT MATERIALIZED (
    -- A seed is text, since a page's numbers have only 53 bits.
    SELECT id, extract(epoch FROM stored_at) AS time, label, test, policy, build, measures,
        settings || jsonb_build_object('seed', settings->>'seed') AS settings
    FROM lab_results
), chosen AS (
    SELECT * FROM results WHERE ($1::text IS NULL OR test = $1) AND ($3::bigint IS NULL OR id = $3)
    ORDER BY id DESC LIMIT 1
), newest AS (
    SELECT * FROM results WHERE test = (SELECT test FROM chosen) ORDER BY id DESC LIMIT $2
)
SELECT jsonb_build_object(
    'tests', (SELECT coalesce(jsonb_agg(DISTINCT test), '[]') FROM lab_results),
    'result', (SELECT to_jsonb(chosen) FROM chosen),
    'results', (SELECT coalesce(jsonb_agg(newest ORDER BY id DESC), '[]') FROM newest)
)
