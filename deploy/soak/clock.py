"""A clock of its own for the soak's Postgres, through libfaketime. The machine's is not touched."""

import shlex
import shutil
import tempfile
from pathlib import Path


def find_libfaketime() -> Path | None:
    return next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)


def find_postgres() -> Path | None:
    """The folder of the newest installed Postgres."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    found = debian[-1] if debian else shutil.which("postgres")
    return Path(found).resolve().parent if found else None


class Clock:
    """`folder` has a `postgres` that runs the real one on this clock, and the other programs."""

    def __init__(self) -> None:
        real = find_postgres()
        assert real
        # Not in the soak's own folder, which Postgres may not enter if it runs as another user.
        self.folder = Path(tempfile.mkdtemp(prefix="slackline-clock-"))
        self.folder.chmod(0o755)
        self.shift(0)
        for program in ["initdb", "pg_dump", "pg_restore"]:
            (self.folder / program).symlink_to(real / program)
        command = [
            f"LD_PRELOAD={find_libfaketime()}",
            f"FAKETIME_TIMESTAMP_FILE={self.folder / 'offset'}",
            "FAKETIME_CACHE_DURATION=1",
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
            str(real / "postgres"),
        ]
        wrapper = self.folder / "postgres"
        wrapper.write_text(f'#!/bin/sh\nexec env {shlex.join(command)} "$@"\n')
        wrapper.chmod(0o755)

    def shift(self, seconds: int) -> None:
        """Sets how far ahead of the machine's clock it is."""
        draft = self.folder / "offset.new"
        draft.write_text(f"{seconds:+}\n")
        draft.chmod(0o644)
        draft.replace(self.folder / "offset")

    def clean_up_after(self, pid: int) -> None:
        """libfaketime leaves these when its process is killed."""
        for name in [f"faketime_shm_{pid}", f"sem.faketime_sem_{pid}"]:
            Path("/dev/shm", name).unlink(missing_ok=True)

    def close(self) -> None:
        shutil.rmtree(self.folder)
