-- Background jobs that have stopped. With no server running, only one that failed is a problem.
SELECT coalesce(json_agg(json_build_object(
    'job', job, 'succeeded_at', extract(epoch FROM succeeded_at), 'problem', problem) ORDER BY job), '[]')
FROM job_health
WHERE is_stopped AND (problem IS NOT NULL OR EXISTS (
    SELECT FROM server_health WHERE time > now() - interval '2 minutes'))
