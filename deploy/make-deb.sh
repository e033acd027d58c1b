#!/usr/bin/env bash
# make-deb.sh BINARY [FOLDER]: packs a built slackline and its systemd unit, and prints the path.
# MAINTAINER names who answers for the package. It needs Debian's dpkg-dev.
set -euo pipefail
[[ -x ${1:-} ]] || { echo "usage: $0 target/release/slackline [FOLDER]" >&2; exit 2; }
binary=$(realpath "$1")
deploy=$(dirname "$(realpath "$0")")
version=$("$binary" --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)
maintainer=${MAINTAINER:-Slackline <root@localhost>}
mkdir -p "${2:-.}"
package=$(realpath "${2:-.}")/slackline_${version}_$architecture.deb

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
install -D -s "$binary" root/usr/bin/slackline
install -D -m 644 -t root/lib/systemd/system "$deploy"/systemd/*.service
install -D -m 600 -t root/etc/slackline "$deploy"/systemd/*.env
install -D -m 644 -t root/usr/share/doc/slackline "$deploy"/../{README.md,ARCHITECTURE.md}
cp -r "$deploy"/../docs root/usr/share/doc/slackline
install -D -m 644 -t root/usr/share/doc/slackline/examples "$deploy"/../examples/*.toml
gzip -9n <"$deploy"/../CHANGELOG.md >root/usr/share/doc/slackline/NEWS.gz
gzip -9n >root/usr/share/doc/slackline/changelog.gz <<END
slackline ($version) unstable; urgency=medium

  * Slackline $version. NEWS.gz has the changes and the upgrade steps.

 -- $maintainer  $(date -Ru -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END
{
    echo "Slackline is under the MIT licence or the Apache License 2.0, at your choice."
    printf 'The second is in /usr/share/common-licenses/Apache-2.0, and the first follows.\n\n'
    cat "$deploy"/../LICENSE-MIT
} >root/usr/share/doc/slackline/copyright

# dpkg-shlibdeps runs only in what looks like a source package.
mkdir debian root/DEBIAN
touch debian/control
libraries=$(dpkg-shlibdeps -O root/usr/bin/slackline 2>log) || { cat log >&2; exit 1; }
cat >root/DEBIAN/control <<END
Package: slackline
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk root | cut -f1)
Depends: ${libraries#*=}
Suggests: postgresql
Breaks: systemd (<< 247)
Section: net
Priority: optional
Description: keeps each player's input just in time for a game server
 A game server, an ingest service, dashboards and replay tools for steering
 each client's command clock, and for A/B experiments on the policies that do.
END
(cd root && printf '/%s\n' etc/slackline/*) >root/DEBIAN/conffiles
(cd root && find lib usr -type f -exec md5sum {} +) >root/DEBIAN/md5sums

# An upgrade restarts nothing: when a server drains is the operator's choice.
script() {
    { printf '#!/bin/sh\nset -e\n'; cat; } >"root/DEBIAN/$1"
    chmod 755 "root/DEBIAN/$1"
}
script postinst <<'END'
secret=$DPKG_ROOT/etc/slackline/secret
umask 077
[ -s "$secret" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$secret"
[ ! -d "$DPKG_ROOT/run/systemd/system" ] || systemctl daemon-reload
END
script prerm <<'END'
[ "$1" != remove ] || [ ! -d "$DPKG_ROOT/run/systemd/system" ] || systemctl stop 'slackline@*'
END
script postrm <<'END'
if [ "$1" = purge ]; then
    rm -f "$DPKG_ROOT/etc/slackline/secret" "$DPKG_ROOT"/etc/systemd/system/*.wants/slackline@*.service
fi
[ ! -d "$DPKG_ROOT/run/systemd/system" ] || systemctl daemon-reload
END

dpkg-deb --root-owner-group -Z"${DPKG_DEB_COMPRESSOR_TYPE:-gzip}" --build root "$package" >/dev/null
echo "$package"
