"""Join a Slackline server as a simulated player, walk about and print a JSON report."""

import argparse
import json
import math
import statistics
import sys
import time
from collections import deque
from contextlib import closing, suppress

import packets
from connection import ClientError, Connection, fetch_token
from packets import Command, Settings, Snapshot, Start, Update

SECOND = 1_000_000  # every time here is in microseconds
FRAME = SECOND // 60
KNOWN_MODES = range(3)
BASELINES = 64


def wall_clock() -> int:
    return time.monotonic_ns() // 1000


def walk(due: int, offset: int) -> Command:
    turns = due / (8 * SECOND) % 1
    x, y = (round(127 * axis(turns * math.tau)) for axis in (math.cos, math.sin))
    return Command(offset, x, y, yaw=int(turns * 65536))


class Client:
    """The steps of "What a client does", with no socket or clock of its own."""

    def __init__(self, now: int) -> None:
        self.settings: Settings | None = None
        self.start: Start | None = None
        self.clock_set = False
        self.epoch = 1
        self.sequence = 0
        self.offset = self.target = self.wanted = self.next_command = 0
        self.commands: deque[Command] = deque(maxlen=packets.MAX_COMMANDS)
        self.snapshots: dict[int, Snapshot] = {}
        self.newest_tick = -1
        self.last_frame = now
        self.commands_made = self.snapshots_decoded = 0
        self.targets: list[tuple[int, int]] = []  # wall clock, target
        self.first_position: tuple[int, ...] | None = None  # millimetres
        self.last_position: tuple[int, ...] | None = None

    def receive(self, data: bytes, now: int) -> None:
        packet = None
        with suppress(ValueError):  # a malformed packet is no worse than a lost one
            packet = packets.decode(
                data, self.settings.seat if self.settings else 0, self.snapshots
            )
        match packet:
            case Settings() if not self.settings or packet.revision > self.settings.revision:
                if packet.mode not in KNOWN_MODES:
                    raise ClientError(f"the server plays mode {packet.mode}, which is unknown")
                self.settings = packet
            case Start(epoch=self.epoch):
                self.start = packet
            case Update(epoch=self.epoch) if self.settings and self.clock_set:
                self._update(packet, self.settings, now)

    def frame(self, now: int) -> bytes | None:
        """Return the packet to send, if any."""
        elapsed, self.last_frame = now - self.last_frame, now
        # The wall clock is monotonic, so there is no need to check that it has not gone back.
        if elapsed > SECOND:
            self._new_epoch()
        settings = self.settings
        if not settings or not self.start:
            return packets.encode_probe(self.epoch, settings.revision if settings else 0, now)
        if not self.clock_set:
            self.clock_set = True
            self.offset = self.target = self.start.offset
            self.wanted = self.next_command = (now + self.offset) // settings.quantum

        step = settings.slew * elapsed // 1_000_000
        self.offset += max(-step, min(step, self.target - self.offset))

        due = range(self.next_command, (now + self.offset) // settings.quantum + 1)
        if settings.deadline_pacing and not due:
            return None
        self.commands.extend(walk(k * settings.quantum, self.offset) for k in due)
        self.next_command += len(due)
        self.commands_made += len(due)
        while self.commands and self.next_command - len(self.commands) < self.wanted:
            self.commands.popleft()

        self.sequence += 1
        return packets.encode_commands(
            list(self.commands),
            epoch=self.epoch,
            revision=settings.revision,
            sequence=self.sequence - 1,
            sent=now,
            offset=self.offset,
            snapshot_tick=max(self.snapshots, default=None),
            next_command=self.next_command,
        )

    def next_frame(self) -> int:
        if self.settings and self.settings.deadline_pacing and self.clock_set:
            return self.next_command * self.settings.quantum - self.offset
        return (self.last_frame // FRAME + 1) * FRAME

    def _update(self, update: Update, settings: Settings, now: int) -> None:
        if update.reset or update.tick * settings.tick > now + self.offset + SECOND // 2:
            self._new_epoch()
            return
        if update.tick > self.newest_tick:
            self.newest_tick, self.target, self.wanted = update.tick, update.target, update.wanted
            self.targets.append((now, update.target))
        if update.snapshot and update.tick not in self.snapshots:
            self.snapshots[update.tick] = update.snapshot
            self.snapshots_decoded += 1
            if len(self.snapshots) > BASELINES:
                del self.snapshots[min(self.snapshots)]
            # A game would predict from `own` here, by running its commands from `next` on.
            self.last_position = self.snapshots[max(self.snapshots)].own[:2]
            self.first_position = self.first_position or self.last_position

    def _new_epoch(self) -> None:
        self.epoch += 1
        self.start, self.clock_set = None, False
        self.commands.clear()


def play(connection: Connection, duration: int, delay: int) -> dict[str, object]:
    began = wall_clock()
    half_way, end = began + duration // 2, began + duration
    client = Client(began)
    held: deque[tuple[int, bytes]] = deque()  # when to send, packet
    while (now := wall_clock()) < end:
        if now >= client.next_frame() and (packet := client.frame(now)):
            held.append((now + (delay if now >= half_way else 0), packet))
        while held and held[0][0] <= now:
            connection.send(held.popleft()[1])
        wake = min(client.next_frame(), held[0][0] if held else end)
        for packet in connection.receive(max(0, wake - wall_clock()) / SECOND):
            client.receive(packet, wall_clock())
    if not client.settings or not client.targets:
        raise ClientError("timed out: the run ended before the server's first update")

    def median_target(until: int) -> int | None:
        targets = [target for at, target in client.targets if until - SECOND <= at < until]
        return statistics.median_low(targets) if targets else None

    before, after = median_target(half_way), median_target(end)
    return {
        "seat": client.settings.seat,
        "epoch": client.epoch,
        "commands_made": client.commands_made,
        "snapshots_decoded": client.snapshots_decoded,
        "first_target_us": client.targets[0][1],
        "last_target_us": client.targets[-1][1],
        "target_moved_us": None if before is None or after is None else after - before,
        "last_offset_us": client.offset,
        "first_position_mm": client.first_position,
        "last_position_mm": client.last_position,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="the server's HTTP address")
    parser.add_argument("--player", required=True, metavar="ID")
    parser.add_argument("--seconds", required=True, type=float, metavar="N")
    parser.add_argument(
        "--delay-ms", type=int, default=0, metavar="N", help="hold packets from half-way on"
    )
    args = parser.parse_args()
    if not 0 < args.seconds < math.inf or args.delay_ms < 0:
        parser.error("--seconds must be positive, and --delay-ms must not be negative")
    try:
        with closing(Connection(fetch_token(args.url, args.player))) as connection:
            report = play(connection, round(args.seconds * SECOND), args.delay_ms * 1000)
    except (ClientError, OSError) as error:
        sys.exit(f"error: {error}")
    print(json.dumps(report))


if __name__ == "__main__":
    main()
