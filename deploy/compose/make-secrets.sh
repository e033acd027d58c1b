#!/bin/sh
# Makes the secrets that compose.yaml names, and keeps any that exist.
set -eu
cd "$(dirname "$0")"

# Compose mounts each file as it is, and the containers run as other users. So the folder is
# closed, and the files are not.
install -d -m 700 secrets
umask 022
for name in postgres_password reader_password server_secret dashboard_token admin_token grafana_password; do
    [ -s "secrets/$name" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"secrets/$name"
done
echo "The secrets are in $PWD/secrets."
