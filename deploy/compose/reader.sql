-- Grafana's role. `slackline database reader` then lets it read the views.
\set password `cat /run/secrets/reader_password`
CREATE ROLE slackline_reader LOGIN PASSWORD :'password';
ALTER ROLE slackline_reader SET default_transaction_read_only = on;
