#!/usr/bin/env bash
# Installs Slackline outside the checkout, in each way named, and runs its demo there.
#
#   git          cargo install from the last commit
#   crates       cargo install from what `cargo package` makes
#   deb=BINARY   dpkg, with the package that make-deb.sh makes of BINARY
#   examples     no demo, but the examples of the session's and Bevy's packaged crates
#
# All but deb are release builds. CARGO_TARGET_DIR lets them share their dependencies.
set -euo pipefail
source=$(dirname "$(dirname "$(realpath "$0")")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

from_git() {
    cargo install --locked --git "file://$source" slackline --root usr
}

unpack_crates() {
    cargo package --locked --workspace --no-verify --allow-dirty --quiet \
        --manifest-path "$source/Cargo.toml" --target-dir made
    # No registry has our libraries, so the packaged ones stand in. That changes their entries in
    # the lock file, which rules out --locked; `cargo fetch` keeps every other version in it.
    mkdir .cargo
    echo '[patch.crates-io]' >.cargo/config.toml
    for crate in made/package/*.crate; do
        tar -xzf "$crate"
        folder=$(basename "$crate" .crate)
        if [[ ${folder%-*} == slackline ]]; then
            command=$folder
        elif tar -xzOf made/package/slackline-[0-9]*.crate --wildcards '*/Cargo.lock' |
            grep -x "name = \"${folder%-*}\"" >/dev/null; then
            echo "${folder%-*}.path = \"$folder\"" >>.cargo/config.toml
        fi
    done
}

from_crates() {
    unpack_crates
    (cd "$command" && cargo fetch && cargo install --locked --path . --root ../usr)
}

from_examples() {
    unpack_crates
    (cd slackline-session-*/ && cargo run --release --example lossy_link)
    (cd slackline-bevy-*/ && cargo install --path . --example headless --all-features --root ../usr)
    timeout --signal=INT 7 usr/bin/headless server 127.0.0.1:0 >server.log &
    sleep 1
    timeout --signal=INT 5 usr/bin/headless client "$(awk '{ print $3 }' server.log)" ann || true
    wait
    grep 'has left.*jumps: [1-9]' server.log
}

from_deb() {
    package=$("$source/deploy/make-deb.sh" "$binary" made)
    mkdir -p var/lib/dpkg
    # This root is empty, so it has none of the libraries that the package depends on.
    dpkg --root="$PWD" --log=log --force-{depends,script-chrootless,not-root,bad-path} \
        --install "$package" >log 2>&1 || { cat log >&2; exit 1; }
    test -s etc/slackline/secret
}

(($#)) || { sed -n '2,9s/^# \?//p' "$0" >&2; exit 2; }
for way; do
    [[ $way != deb=* ]] || binary=$(realpath "${way#deb=}")
    mkdir "$work/${way%%=*}"
    (
        cd "$work/${way%%=*}"
        "from_${way%%=*}"
        [[ $way == examples ]] || usr/bin/slackline demo --seconds 15
    )
    echo "Installed from ${way%%=*}, and it ran."
done
