-- The newest results of one test ($1), by default the test that was stored last.
WITH chosen AS (
    SELECT coalesce($1, (SELECT test FROM lab_results ORDER BY id DESC LIMIT 1)) AS test
), newest AS (
    SELECT id, extract(epoch FROM stored_at) AS time, label, policy, build, settings, measures
    FROM lab_results JOIN chosen USING (test)
    ORDER BY id DESC LIMIT $2
)
SELECT jsonb_build_object(
    'test', (SELECT test FROM chosen),
    'tests', (SELECT coalesce(jsonb_agg(DISTINCT test), '[]') FROM lab_results),
    'results', (SELECT coalesce(jsonb_agg(newest ORDER BY id DESC), '[]') FROM newest)
)
