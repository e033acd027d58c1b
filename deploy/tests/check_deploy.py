"""check_deploy.py BINARY COMPOSE…: runs the commands of the compose file and of the systemd unit.

It needs a network and process ids of its own, which .ci/steps/deploy gives it.
"""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

from network import check_network
from sandbox import Sandbox, wait_for
from stack import ROOT, Stack

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(port: int, path: str, token: str = "") -> Any:
    """The JSON of a 200, or its text, or None."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        url = f"http://127.0.0.1:{port}{path}"
        with DIRECT.open(urllib.request.Request(url, headers=headers), timeout=10) as answer:
            is_json = answer.headers.get_content_type() == "application/json"
            return json.load(answer) if is_json else answer.read()
    except OSError:
        return None


def open_ports(protocol: str) -> set[int]:
    """Those bound to every interface, as a published port must be."""
    rows = [
        line.split()
        for table in Path("/proc/net").glob(f"{protocol}*")
        for line in table.read_text().splitlines()[1:]
    ]
    return {int(row[1][-4:], 16) for row in rows if not row[1][:-5].strip("0")}


def has_rows(database: str, server: str) -> bool:
    query = f"SELECT EXISTS (SELECT FROM player_windows WHERE server = '{server}' AND arm <> '')"
    return subprocess.check_output(["psql", "-XAt", database, "-c", query]) == b"t\n"


def check_compose(stack: Stack, database: str) -> None:
    for name in ["prometheus", *stack.services]:
        stack.up(name)
    stack.await_health("dashboard")
    stack.await_end("grafana")
    for name in ["server", "dashboard", "prometheus"]:
        for port in stack.services[name]["ports"]:
            assert port["target"] in open_ports(port["protocol"]), f"{name} is not on {port}"
    wait_for("the bots", lambda: get(7400, "/readyz")["players"] == 4)
    published = {port["target"] for port in stack.services["server"]["ports"]}
    assert (
        set(map(int, re.findall(r":(\d+)", stack.running["server"].log.read_text()))) == published
    )

    for port, path, secret in [
        (7400, "/experiments", "server_secret"),
        (7300, "/api/options", "dashboard_token"),
        (7300, "/api/control/experiments", "admin_token"),
    ]:
        assert get(port, path) is None, f"{path} is open"
        assert "four-windows" in json.dumps(get(port, path, stack.secret(secret))), path
    subprocess.run(["sed", "-i", "s/four-windows/edited/", stack.experiments], check=True)
    secret = stack.secret("server_secret")
    wait_for("the edit", lambda: "edited" in json.dumps(get(7400, "/experiments", secret)))
    assert get(9090, "/api/v1/rules")["data"]["groups"]

    # Prometheus finds its targets after 5 s, and scrapes within 15 more: too long to wait for.
    config = get(9090, "/api/v1/status/config")["data"]["yaml"]
    [(host, port)] = re.findall(r"targets:\s+- (\w+):(\d+)", config)
    assert host == "server" and b"slackline_players" in get(port, "/metrics")

    for name in ["bots", "server", "dashboard", "prometheus"]:
        stack.running[name].stop()
    assert has_rows(database, "server")
    assert not stack.is_healthy("server")


def unit(root: Path, name: str, filled_in: dict[str, str]) -> Sandbox:
    """Starts slackline@NAME as systemd would, with these settings in its .env file."""
    text = (root / "lib/systemd/system/slackline@.service").read_text()
    full_name = f"slackline@{name}.service"
    for specifier, value in [("%i", name), ("%S", "/var/lib"), ("%t", "/run"), ("%n", full_name)]:
        text = text.replace(specifier, value)
    assert "%" not in text, "systemd 247 may not know this specifier"
    service = dict(re.findall(r"^(\w+)=(.*)", text, re.MULTILINE))
    settings = shlex.split((root / service["EnvironmentFile"][1:]).read_text(), comments=True)
    pairs = (it.split("=", 1) for it in service["Environment"].split() + settings)
    env = {key: filled_in.get(key, value) for key, value in pairs}

    box = Sandbox(f"slackline@{name}", "61184", env, read_only=True, hosts=[])
    box.mount(tempfile.mkdtemp(), f"/var/lib/{service['StateDirectory']}", writable=True)
    credential, source = service["LoadCredential"].split(":")
    box.mount(root / source[1:], f"/run/credentials/{full_name}/{credential}")
    program, variable = service["ExecStart"].split()
    box.mount(root / program[1:], "/slackline")
    box.start(["/slackline", *env[variable.removeprefix("$")].split()])
    return box


def await_readiness(box: Sandbox, port: int) -> None:
    wait_for(box.name, lambda: box.is_running() and get(port, "/readyz"))


def check_package(binary: Path, database: str) -> None:
    root = Path(tempfile.mkdtemp())
    os.environ["DPKG_DEB_COMPRESSOR_TYPE"] = "none"
    package = subprocess.check_output([ROOT / "deploy/make-deb.sh", binary, root]).strip()
    (root / "var/lib/dpkg").mkdir(parents=True)
    force = "--force-depends,script-chrootless,not-root,bad-path,unsafe-io"
    dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", force]
    subprocess.run([*dpkg, "--install", package], check=True, capture_output=True)

    copy = root / "slackline@server.service"
    text = (root / "lib/systemd/system/slackline@.service").read_text()
    copy.write_text(text.replace("ExecStart=", f"ExecStart={root}"))
    for arguments in [["verify"], ["security", "--offline=true", "--threshold=15"]]:
        done = subprocess.run(
            ["systemd-analyze", *arguments, copy], capture_output=True, check=True
        )
        assert b"slackline" not in done.stderr, done.stderr

    token = "0123456789abcdef"
    filled_in = {f"SLACKLINE_{name}_TOKEN": token for name in ["INGEST", "DASHBOARD"]}
    filled_in |= {"SLACKLINE_DATABASE_URL": database, "SLACKLINE_ADMIN_TOKEN": token[::-1]}
    units = []
    for name, port in [("ingest", 7500), ("dashboard", 7300), ("server", 7400)]:
        units.append(unit(root, name, filled_in))
        await_readiness(units[-1], port)
    bots = [str(binary), "bots", "-n4", "--seconds=2", f"--secret-file={root}/etc/slackline/secret"]
    subprocess.run(bots, check=True, capture_output=True)
    for box in reversed(units):
        box.stop()
    assert has_rows(database, f"{socket.gethostname()}:7400")

    # With no ingest service, its settings are left blank.
    direct = unit(root, "server", {"SLACKLINE_INGEST_URL": "", "SLACKLINE_DATABASE_URL": database})
    await_readiness(direct, 7400)
    direct.stop()
    assert unit(root, "server", {}).child.wait() == 2 and "RestartPreventExitStatus=2" in text

    docs = root / "usr/share/doc/slackline"
    assert "Copyright" in (docs / "copyright").read_text()
    changelog = ["dpkg-parsechangelog", "-l", str(docs / "changelog.gz"), "-S", "Source"]
    assert subprocess.check_output(changelog) == b"slackline\n"
    enabled = root / "etc/systemd/system/multi-user.target.wants/slackline@server.service"
    enabled.parent.mkdir(parents=True)
    enabled.symlink_to("/lib/systemd/system/slackline@.service")
    subprocess.run([*dpkg, "--purge", "slackline"], check=True, capture_output=True)
    assert not (root / "etc/slackline").exists() and not enabled.is_symlink()


def main() -> None:
    binary = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        tempfile.tempdir = folder
        stack = Stack(sys.argv[2:], binary)
        database = f"postgres://slackline:{stack.secret('postgres_password')}@localhost/slackline"
        try:
            check_compose(stack, database)
            print("The compose file's commands work.")
            check_package(binary, database)
            print("The package installs, and its unit's commands work.")
            check_network(binary, database)
            print("Nothing leaves in clear unless that is asked for.")
            stack.running["postgres"].stop()
        except BaseException:
            for log in Path(folder).glob("*.log"):
                print(f"== {log.stem}\n{log.read_text()[-2000:]}")
            raise


if __name__ == "__main__":
    main()
