"""Runs the services of compose.yaml, as Compose itself reads them, in sandboxes."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from sandbox import Sandbox, wait_for

ROOT = Path(__file__).resolve().parents[2]
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()

# What the Postgres image is documented to do before it runs its command.
POSTGRES_IMAGE = """#!/bin/sh -e
export PGDATA=/var/lib/postgresql/data PGUSER=$POSTGRES_USER
initdb --no-sync -U "$PGUSER" --pwfile "$POSTGRES_PASSWORD_FILE" --auth-host scram-sha-256
pg_ctl start -o "-c listen_addresses=''"
createdb "$PGUSER"
for script in /docker-entrypoint-initdb.d/*.sql; do psql -v ON_ERROR_STOP=1 -f "$script"; done
pg_ctl stop
exec "$@"
"""
# Not Grafana: it tries both data sources with the settings that Grafana would get.
GRAFANA_IMAGE = """#!/bin/sh -eu
test -s "$GF_SECURITY_ADMIN_PASSWORD__FILE"
sources=/etc/grafana/provisioning/datasources/slackline.yml
for name in $(grep -o 'SLACKLINE_[A-Z_]*' $sources); do printenv "$name" >/dev/null; done
ls $(sed -n 's/^ *path: //p' /etc/grafana/provisioning/dashboards/slackline.yml)/fleet.json
export PGUSER=$SLACKLINE_POSTGRES_USER PGPASSWORD=$SLACKLINE_POSTGRES_PASSWORD
export PGSSLMODE=$SLACKLINE_POSTGRES_SSLMODE
url=postgres://$SLACKLINE_POSTGRES_HOST/$SLACKLINE_POSTGRES_DATABASE
psql "$url" -c 'SELECT FROM time_totals'
if psql "$url" -c 'SELECT FROM pseudonym_key'; then exit 1; fi
curl -fsS --retry 60 --retry-delay 1 --retry-all-errors "$SLACKLINE_PROMETHEUS_URL/-/ready"
"""


def instructions(name: str) -> list[str]:
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)


class Stack:
    def __init__(self, compose: list[str], binary: Path) -> None:
        # A copy, so that the checkout's own secrets are neither made nor used.
        self.folder = Path(tempfile.mkdtemp())
        here = self.folder / "deploy/compose"
        shutil.copytree(
            ROOT / "deploy/compose", here, ignore=shutil.ignore_patterns("secrets", ".env")
        )
        (self.folder / "dashboards").symlink_to(ROOT / "dashboards")
        shutil.copytree(ROOT / "examples", self.folder / "examples")
        self.experiments = self.folder / "examples/four-windows.toml"
        (here / ".env").write_text("BOTS=4\n")
        subprocess.run([here / "make-secrets.sh"], check=True, stdout=subprocess.DEVNULL)
        read = [*compose, "--profile=bots", "config", "--format=json"]
        self.config = json.loads(subprocess.check_output(read, cwd=here).replace(b"$$", b"$"))
        self.services: dict[str, Any] = self.config["services"]
        self.binary = binary
        self.running: dict[str, Sandbox] = {}

    def secret(self, name: str) -> str:
        return Path(self.config["secrets"][name]["file"]).read_text()

    def up(self, name: str) -> Sandbox:
        if name in self.running:
            return self.running[name]
        service = self.services[name]
        for other, dependency in service.get("depends_on", {}).items():
            self.up(other)
            if dependency["condition"] == "service_healthy":
                self.await_health(other)
            elif dependency["condition"] == "service_completed_successfully":
                self.await_end(other)

        box, entrypoint = self.image(name)
        box.env |= service.get("environment", {})
        for secret in service.get("secrets", []):
            box.mount(self.config["secrets"][secret["source"]]["file"], secret["target"])
        for volume in service.get("volumes", []):
            source = volume["source"] if volume["type"] == "bind" else tempfile.mkdtemp()
            box.mount(source, volume["target"], writable=not volume.get("read_only"))
        box.start((service["entrypoint"] or entrypoint) + (service["command"] or []))
        self.running[name] = box
        return box

    def image(self, name: str) -> tuple[Sandbox, list[str]]:
        service = self.services[name]
        user = instructions("USER")[0].split(":")[0]
        box = Sandbox(name, user, {}, service.get("read_only", False), list(self.services))
        match service["image"].split(":")[0]:
            case "slackline":
                box.env = dict(setting.split("=", 1) for setting in instructions("ENV"))
                sources = {"/out/bin/slackline": self.binary}
                for *_, source, target in map(str.split, instructions("COPY")[1:]):
                    box.mount(sources.get(source, ROOT / source), target)
                box.mount(tempfile.mkdtemp(), instructions("VOLUME")[0], writable=True)
                return box, json.loads(instructions("ENTRYPOINT")[0])
            case "postgres":
                box.write("/image.sh", POSTGRES_IMAGE)
                box.mounts += ["--dir", "/var/run/postgresql"]
                return box, ["/image.sh"]
            case "grafana/grafana":
                box.write("/run.sh", GRAFANA_IMAGE)
                return box, ["/run.sh"]
            case "prom/prometheus":
                return box, ["prometheus"]
        raise AssertionError(f"nothing stands in for {service['image']}")

    def is_healthy(self, name: str) -> bool:
        of_image = ["CMD", "sh", "-c", instructions("HEALTHCHECK")[0].split(" CMD ")[1]]
        test = self.services[name].get("healthcheck", {}).get("test", of_image)
        return self.running[name].passes(test[1:])

    def await_health(self, name: str) -> None:
        wait_for(name, lambda: self.running[name].is_running() and self.is_healthy(name))

    def await_end(self, name: str) -> None:
        wait_for(name, lambda: not self.running[name].is_running())
