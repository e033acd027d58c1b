"""Version 1 packets, as bytes and back. Times are microseconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

VERSION = 1
PROBE, COMMANDS, SETTINGS, START, UPDATE = range(1, 6)
MAX_PACKET = 1200  # bytes
MAX_COMMANDS = 255
SEATS = 16
FIELDS = 13

Record = tuple[int, ...]
ZEROS: Record = (0,) * FIELDS


@dataclass(frozen=True)
class Command:
    made_with: int
    x: int = 0  # east, 127 for full speed
    y: int = 0  # north
    yaw: int = 0  # 65,536ths of a turn
    pitch: int = 0
    stance: int = 0
    dash: bool = False
    fire: tuple[int, int, int] | None = None  # view_time, view_from, view_span
    stall: int = 0


@dataclass(frozen=True)
class Settings:
    deadline_pacing: bool
    revision: int
    seat: int
    mode: int
    quantum: int
    tick: int
    slew: int  # millionths of elapsed time
    headroom: int
    snapshot_ticks: int
    world_policy: str


@dataclass(frozen=True)
class Start:
    epoch: int
    offset: int


@dataclass(frozen=True)
class Snapshot:
    bodies: dict[int, Record]
    scene: Record
    next: int
    own: Record


@dataclass(frozen=True)
class Update:
    reset: bool
    epoch: int
    tick: int
    target: int
    wanted: int
    snapshot: Snapshot | None


def uints(*values: int) -> bytes:
    out = bytearray()
    for value in values:
        while value > 0x7F:
            out.append(value & 0x7F | 0x80)
            value >>= 7
        out.append(value)
    return bytes(out)


def ints(*values: int) -> bytes:
    return uints(*(value << 1 ^ value >> 63 for value in values))


def encode_probe(epoch: int, revision: int, sent: int) -> bytes:
    return bytes([VERSION, PROBE]) + uints(epoch, revision) + ints(sent)


def encode_command(command: Command, before: Command) -> bytes:
    flags, fields = command.stance << 2 | command.dash << 4, b""
    if (command.x, command.y) != (before.x, before.y):
        flags |= 1 << 0
        fields += bytes([command.x & 0xFF, command.y & 0xFF])
    if (command.yaw, command.pitch) != (before.yaw, before.pitch):
        flags |= 1 << 1
        changes = command.yaw - before.yaw, command.pitch - before.pitch
        fields += ints(*((change + 32768) % 65536 - 32768 for change in changes))
    if command.fire:
        flags |= 1 << 5
        fields += ints(command.fire[0]) + uints(*command.fire[1:])
    if command.made_with != before.made_with:
        flags |= 1 << 6
        fields += ints(command.made_with - before.made_with)
    if command.stall:
        flags |= 1 << 7
        fields += uints(command.stall)
    return bytes([flags]) + fields


def encode_commands(
    commands: Sequence[Command],
    *,
    epoch: int,
    revision: int,
    sequence: int,
    sent: int,
    offset: int,
    snapshot_tick: int | None,
    next_command: int,
) -> bytes:
    """Encode the newest `commands` that fit. The last is number `next_command` - 1."""
    head = bytes([VERSION, COMMANDS]) + uints(epoch, revision, sequence) + ints(sent, offset)
    head += uints(0 if snapshot_tick is None else snapshot_tick + 1)
    head += uints(0, 0, 0, 0)  # this client draws nothing, so it has no world clock totals
    commands = commands[-MAX_COMMANDS:]
    while True:
        packet = head + ints(next_command - len(commands)) + bytes([len(commands)])
        packet += b"".join(map(encode_command, commands, [Command(offset), *commands]))
        if len(packet) <= MAX_PACKET:
            return packet
        commands = commands[1:]


class Reader:
    def __init__(self, data: bytes) -> None:
        self._bytes = iter(data)

    def byte(self) -> int:
        if (value := next(self._bytes, None)) is None:
            raise ValueError("the packet ends early")
        return value

    def uint(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("a number is too long")

    def sint(self) -> int:
        value = self.uint()
        return value >> 1 ^ -(value & 1)

    def text(self) -> str:
        return bytes(self.byte() for _ in range(self.uint())).decode()

    def record(self, base: Record) -> Record:
        mask = self.uint()
        # Unknown fields are read too, because the next record starts after them.
        changes = {bit: self.sint() for bit in range(mask.bit_length()) if mask >> bit & 1}
        return tuple(value + changes.get(bit, 0) for bit, value in enumerate(base))


def decode_snapshot(
    reader: Reader, tick: int, seat: int, baselines: Mapping[int, Snapshot]
) -> Snapshot | None:
    back = reader.uint()
    base = baselines.get(tick - back) if back else Snapshot({}, ZEROS, 0, ZEROS)
    if base is None:
        return None
    seats = reader.uint()
    bodies = {s: reader.record(base.bodies.get(s, ZEROS)) for s in range(SEATS) if seats >> s & 1}
    scene = reader.record(base.scene)
    return Snapshot(bodies, scene, reader.sint(), reader.record(bodies.get(seat, ZEROS)))


def decode(
    packet: bytes, seat: int, baselines: Mapping[int, Snapshot]
) -> Settings | Start | Update | None:
    """Return None for another version or an unknown kind; raise ValueError if malformed."""
    reader = Reader(packet)
    byte, uint, sint = reader.byte, reader.uint, reader.sint
    header = byte(), byte()
    if header == (VERSION, SETTINGS):
        pacing, revision, seat, mode = bool(byte() & 1), uint(), byte(), byte()
        quantum, tick, slew, headroom, snapshot_ticks = (uint() for _ in range(5))
        policy = reader.text()
        return Settings(
            pacing, revision, seat, mode, quantum, tick, slew, headroom, snapshot_ticks, policy
        )
    if header == (VERSION, START):
        return Start(epoch=uint(), offset=sint())
    if header == (VERSION, UPDATE):
        flags, epoch, tick, target, wanted = byte(), uint(), uint(), sint(), sint()
        snapshot = decode_snapshot(reader, tick, seat, baselines) if flags & 2 else None
        return Update(bool(flags & 1), epoch, tick, target, wanted, snapshot)
    return None
