-- Stores the prediction rule that a player ran under: 'run', 'late', or '' if the sender did not say.
-- No row is rewritten, so this is quick at any size.
ALTER TABLE windows ADD COLUMN predict_when text NOT NULL DEFAULT '';
ALTER TABLE exposures ADD COLUMN predict_when text NOT NULL DEFAULT '';
ALTER TABLE shadow_scores ADD COLUMN predict_when text NOT NULL DEFAULT '';
ALTER TABLE recordings ADD COLUMN predict_when text NOT NULL DEFAULT '';

-- Before rows stated the rule, Slackline's own server and `simulate` always ran 'run', and only they
-- named a world policy. The C library could run either rule, so for its rows the answer is NULL.
CREATE FUNCTION prediction_rule(stated text, world_policy text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN stated <> '' THEN stated WHEN world_policy <> '' THEN 'run' END;

-- The new column comes last. That way the views are replaced in place, and keep their grants and
-- any view that a user has built on them.
CREATE OR REPLACE VIEW player_windows AS
SELECT time, server, session, sequence, player, match_id, nullif(experiment, '') AS experiment,
       phase, nullif(arm, '') AS arm, nullif(cohort, '') AS cohort, forced, by_match,
       other_enrollments, policy, platform, region, connection, build, simulated, world_policy, pacing,
       played_us, away_us, commands, extrapolated, predicted, stood_still, mispredictions, discarded,
       refused, buffering_us, offset_moved_us, blamed_network, blamed_client, blamed_server, resyncs,
       packets, packets_lost, world_us, world_extrapolated_us, world_frames, world_buffering_us,
       histogram,
       extrapolated + predicted AS starved,
       (extrapolated + predicted)::float8 / nullif(commands, 0) AS starved_share,
       buffering_us::float8 / 1000 / nullif(commands, 0) AS buffering_ms,
       offset_moved_us::float8 / nullif(played_us, 0) AS dilation,
       signal_kind, flagged, target_us, offset_us, signal_us, window_us, need_us, risk, reason,
       prediction_rule(predict_when, world_policy) AS predict_when
FROM windows;

CREATE OR REPLACE VIEW experiment_windows AS
SELECT time, server, session, sequence, player, match_id,
       e.experiment, e.phase, e.arm, e.cohort, e.forced, e.by_match,
       CASE WHEN e.by_match THEN match_id ELSE player END AS unit,
       policy, platform, region, connection, build, simulated, world_policy, pacing,
       played_us, away_us, commands, extrapolated, predicted, stood_still, mispredictions, discarded,
       refused, buffering_us, offset_moved_us, blamed_network, blamed_client, blamed_server, resyncs,
       packets, packets_lost, world_us, world_extrapolated_us, world_frames, world_buffering_us,
       histogram, signal_kind, flagged,
       prediction_rule(predict_when, world_policy) AS predict_when
FROM windows w, scopes(w.experiment, w.phase, w.arm, w.cohort, w.forced, w.by_match, other_enrollments) e
WHERE e.experiment <> '';
