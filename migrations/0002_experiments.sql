-- Experiments: every version of the configuration, and every phase. docs/experiments.md describes
-- them. The views leave out the real ids of testers, so the read-only role may have them.

-- Only ever appended to. The newest row is what the fleet follows; together they are the audit trail.
CREATE TABLE stored_versions (
    version bigint PRIMARY KEY,
    time timestamptz NOT NULL DEFAULT clock_timestamp(),
    actor text NOT NULL,
    action text NOT NULL,
    reason text NOT NULL,
    changes text[] NOT NULL,
    experiments text[] NOT NULL,
    -- Both are experiment files, which state their own format.
    config text NOT NULL,
    config_without_testers text NOT NULL
);
CREATE VIEW experiment_versions AS
SELECT version, time, actor, action, reason, changes, experiments, config_without_testers AS config
FROM stored_versions;

-- A phase's definition as it last stood. A simulation takes a phase of its own, which no server runs.
CREATE TABLE stored_phases (
    experiment text NOT NULL,
    phase integer NOT NULL,
    simulation boolean NOT NULL DEFAULT false,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    ended_at timestamptz,
    definition text NOT NULL,
    PRIMARY KEY (experiment, phase)
);
CREATE VIEW experiment_phases AS
SELECT experiment, phase, simulation, started_at, ended_at, definition FROM stored_phases;

-- The file that servers last applied under each name, so that a restart applies nothing twice.
CREATE TABLE applied_files (name text PRIMARY KEY, config text NOT NULL);

CREATE TABLE stored_followers (
    server text PRIMARY KEY,
    version bigint NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now()
);
CREATE VIEW experiment_followers AS SELECT server, version, seen_at FROM stored_followers;

-- Whichever server first finds this time past checks the guardrails for the whole fleet.
CREATE TABLE guardrail_turn (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    next_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO guardrail_turn DEFAULT VALUES;
