-- Follows servers.sql. Each kind of trouble has its count of servers, and five by name: the worst, or
-- those that went silent last, so that a new death is never hidden behind old ones.
SELECT json_build_object(
    'reporting', (SELECT count(*) FROM servers WHERE state = 'reporting'),
    'silent_s', (SELECT min(silent_s) FROM servers),
    'troubles', (SELECT coalesce(json_object_agg(kind, json_build_object('count', count, 'worst', worst)), '{}') FROM (
        SELECT kind, count(*),
            (array_agg(json_build_object('server', server, 'value', value) ORDER BY rank DESC, server))[1:5] AS worst
        FROM servers, LATERAL (VALUES
            ('lost', is_lost, silent_s, -silent_s), ('late', is_late, lateness_p99_ms, lateness_p99_ms),
            ('behind', is_behind, lag_s, lag_s)
        ) t(kind, applies, value, rank)
        WHERE applies GROUP BY kind) kinds))
