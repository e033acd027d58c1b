SELECT coalesce(json_agg(json_build_object(
    'player', p.player,
    'has_played', p.player IN (SELECT player FROM player_totals WHERE player = ANY ($1)) OR newest IS NOT NULL,
    'last_recorded', extract(epoch FROM newest)::bigint,
    -- A chunk is dated by its start and lasts up to a minute. Servers need some seconds to learn of a stop.
    'is_arriving', coalesce(newest > greatest(now() - interval '150 seconds', stopped + interval '15 seconds'), false))
    ORDER BY newest DESC NULLS FIRST, p.player), '[]')
FROM unnest($1::text[]) p(player),
    LATERAL (SELECT max(time) FROM recordings r WHERE r.player = p.player) r(newest),
    LATERAL (SELECT max(time) FROM experiment_versions WHERE '- record: ' || p.player = ANY (changes)) v(stopped)
