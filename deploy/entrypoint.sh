#!/bin/sh
# Runs slackline with each NAME_FILE read into NAME, so that no secret shows in `docker inspect`.
set -eu

for name in SLACKLINE_DATABASE_URL SLACKLINE_INGEST_TOKEN SLACKLINE_DASHBOARD_TOKEN SLACKLINE_ADMIN_TOKEN; do
    if file=$(printenv "${name}_FILE"); then
        # URLs and tokens are ASCII, so this undoes a byte-order mark, UTF-16 and CRLF.
        value=$(LC_ALL=C tr -cd '!-~' <"$file")
        export "$name=$value"
    fi
done
if [ -n "${PGPASSWORD_FILE:-}" ]; then
    # Byte for byte, as the Postgres image reads the same file.
    PGPASSWORD=$(cat "$PGPASSWORD_FILE")
    export PGPASSWORD
fi
exec slackline "$@"
