-- What `slackline lab --store` measured: a row for each test and policy. docs/lab.md has the JSON.
CREATE TABLE lab_results (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    stored_at timestamptz NOT NULL DEFAULT now(),
    label text NOT NULL,
    test text NOT NULL,
    policy text NOT NULL,
    build text NOT NULL,
    settings jsonb NOT NULL,
    measures jsonb NOT NULL
);
CREATE INDEX ON lab_results (test, id);
