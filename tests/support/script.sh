# shellcheck shell=bash
# For checks to source: moves into a new folder, `work`, which goes at the end, as do the jobs.

# Whoever runs this may have these set for their real fleet.
unset "${!SLACKLINE_@}"

work=$(mktemp -d)
finish() {
    jobs -p | xargs -r kill 2>/dev/null || true
    wait
    rm -rf "$work"
}
trap finish EXIT
cd "$work"

fail() {
    echo "FAILED: $*" >&2
    tail -n 20 ./*.log >&2 || true
    exit 1
}

# until_true WHAT COMMAND...
until_true() {
    for _ in {1..600}; do
        "${@:2}" >/dev/null 2>&1 && return
        sleep 0.1
    done
    fail "still waiting for $1"
}

address_in() {
    until_true "an address in $1" grep -q http:// "$1"
    grep -o -m1 'http://[0-9.:]*' "$1"
}
