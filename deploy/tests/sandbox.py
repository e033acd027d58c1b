"""Runs a command as a container would: as process 1, not as root, seeing only its own mounts.

All sandboxes share the caller's network and the host's /usr, which stands in for each image.
"""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
PATH = f"/usr/local/bin:{POSTGRES}:/usr/bin:/bin"


def wait_for(what: str, holds: Callable[[], object]) -> None:
    end = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < end, f"still waiting for {what}"
        time.sleep(0.1)


@dataclass
class Sandbox:
    name: str
    user: str
    env: dict[str, str]
    read_only: bool
    hosts: list[str]
    mounts: list[str] = field(default_factory=list)

    def mount(self, source: Path | str, target: str, writable: bool = False) -> None:
        self.mounts += ["--bind" if writable else "--ro-bind", str(source), target]

    def write(self, target: str, text: str) -> None:
        handle, path = tempfile.mkstemp()
        with open(handle, "w") as file:
            file.write(text)
        os.chmod(path, 0o755)
        self.mount(path, target)

    def __post_init__(self) -> None:
        self.mount("/usr", "/usr")
        self.mounts += ["--tmpfs", "/usr/local/bin", "--proc", "/proc", "--dev", "/dev"]
        for name in ["bin", "lib", "lib64"]:
            self.mounts += ["--symlink", f"usr/{name}", f"/{name}"]
        self.write("/etc/passwd", f"service:x:{self.user}:{self.user}::/:/bin/sh\n")
        self.write("/etc/hosts", f"127.0.0.1 localhost {' '.join(self.hosts)}\n")

    def wrapper(self) -> list[str]:
        return [
            *["bwrap", "--die-with-parent", "--unshare-pid", "--as-pid-1", "--chdir", "/"],
            *["--unshare-user", "--uid", self.user, "--gid", self.user, *self.mounts],
            *(["--remount-ro", "/"] if self.read_only else ["--dir", "/tmp"]),
        ]

    def passes(self, command: list[str]) -> bool:
        env = self.env | {"PATH": PATH}
        done = subprocess.run(self.wrapper() + command, env=env, capture_output=True, check=False)
        return done.returncode == 0

    def start(self, command: list[str]) -> None:
        self.log = Path(tempfile.gettempdir(), f"{self.name}.log")
        read, write = os.pipe()
        with self.log.open("a") as log:
            self.child = subprocess.Popen(
                [*self.wrapper(), "--info-fd", str(write), *command],
                env=self.env | {"PATH": PATH},
                stdout=log,
                stderr=log,
                pass_fds=[write],
            )
        os.close(write)
        with open(read) as info:
            self.pid = int(json.load(info)["child-pid"])

    def is_running(self) -> bool:
        assert not self.child.poll(), f"{self.name} failed:\n{self.log.read_text()}"
        return self.child.returncode is None

    def stop(self) -> None:
        """With SIGTERM, as Docker and systemd do. It must end well."""
        assert self.is_running(), f"{self.name} has ended by itself"
        os.kill(self.pid, signal.SIGTERM)
        wait_for(f"{self.name} to stop", lambda: not self.is_running())
