"""The token and the encrypted UDP connection (netcode 1.02)."""

import base64
import http.client
import io
import json
import select
import socket
import struct
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

PREAMBLE = b"NETCODE 1.02\0" + struct.pack("<Q", 0x534C41434B4C4E31)
DENIED, CHALLENGE, RESPONSE, KEEP_ALIVE, PAYLOAD, DISCONNECT = range(1, 7)
RESEND = 0.1  # seconds
REPLAY_WINDOW = 256  # datagrams


class ClientError(Exception):
    """A failure whose message is fit to show to the user."""


@dataclass(frozen=True)
class Token:
    request: bytes
    timeout: int  # seconds
    addresses: list[tuple[str, int]]
    up_key: bytes
    down_key: bytes


def parse_token(data: bytes) -> Token:
    if len(data) != 2048 or not data.startswith(PREAMBLE):
        raise ValueError("not a Slackline token")
    stream = io.BytesIO(data[len(PREAMBLE) :])
    secret, timeout, count = struct.unpack("<8x1056sII", stream.read(1072))
    addresses = []
    for _ in range(count):
        if stream.read(1) == b"\1":
            host = ".".join(map(str, stream.read(4)))
        else:
            host = ":".join(f"{group:x}" for group in struct.unpack("<8H", stream.read(16)))
        addresses.append((host, int.from_bytes(stream.read(2), "little")))
    return Token(b"\0" + PREAMBLE + secret, timeout, addresses, stream.read(32), stream.read(32))


def fetch_token(url: str, player: str) -> Token:
    body = json.dumps({"player": player, "platform": "pc", "simulated": True}).encode()
    headers = {"Content-Type": "application/json"}
    try:
        request = urllib.request.Request(url.rstrip("/") + "/token", body, headers)
        with urllib.request.urlopen(request, timeout=5) as answer:
            return parse_token(base64.b64decode(json.load(answer)["token"]))
    except urllib.error.HTTPError as error:
        reason = " ".join(error.read(200).decode(errors="replace").split())
        raise ClientError(f"token refused: HTTP {error.code} {reason}") from error
    except OSError as error:
        raise ClientError(f"no answer from {url}: {getattr(error, 'reason', error)}") from error
    except (ValueError, KeyError, TypeError, struct.error, http.client.HTTPException) as error:
        raise ClientError(f"no usable token from {url}: {error!r}") from error


class Connection:
    def __init__(self, token: Token) -> None:
        self._timeout = token.timeout
        self._up = ChaCha20Poly1305(token.up_key)
        self._down = ChaCha20Poly1305(token.down_key)
        # Counts on from one address to the next, since a key must never reuse a nonce.
        self._sequence = 0
        self._seen = [-1] * REPLAY_WINDOW
        self._sent_at = self._heard_at = time.monotonic()
        failure = "the token has no address"
        for host, port in token.addresses:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.socket(family, socket.SOCK_DGRAM)
            try:
                self._socket.connect((host, port))
                self._handshake(token.request)
                return
            except (ClientError, OSError) as error:
                self._socket.close()
                failure = f"cannot connect to {host} port {port}: {error}"
        raise ClientError(failure)

    def send(self, packet: bytes) -> None:
        self._send(PAYLOAD, packet)

    def receive(self, wait: float) -> Iterator[bytes]:
        """Yield the packets that have come, waiting up to `wait` seconds for the first."""
        if time.monotonic() - self._sent_at >= RESEND:
            self._send(KEEP_ALIVE, bytes(8))
        for kind, body in self._receive(min(wait, RESEND)):
            if kind == DISCONNECT:
                raise ClientError("the server closed the connection")
            if kind == PAYLOAD:
                yield body
        if time.monotonic() - self._heard_at > self._timeout:
            raise ClientError(f"timed out: nothing from the server for {self._timeout} s")

    def close(self) -> None:
        with self._socket, suppress(OSError):
            for _ in range(5):
                self._send(DISCONNECT, b"")

    def _handshake(self, request: bytes) -> None:
        challenge = None
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline:
            if challenge is None:
                self._socket.send(request)
            else:
                self._send(RESPONSE, challenge)
            for kind, body in self._receive(RESEND):
                if kind == DENIED:
                    raise ClientError("the server is full")
                if kind == CHALLENGE:
                    challenge = body
                if kind == KEEP_ALIVE:
                    return
        raise ClientError(f"timed out after {self._timeout} s")

    def _send(self, kind: int, body: bytes) -> None:
        size = max(1, (self._sequence.bit_length() + 7) // 8)
        prefix = bytes([size << 4 | kind])
        sealed = self._up.encrypt(struct.pack("<4xQ", self._sequence), body, PREAMBLE + prefix)
        datagram = prefix + self._sequence.to_bytes(size, "little") + sealed
        self._sequence += 1
        self._sent_at = time.monotonic()
        # ICMP errors are unauthenticated, so only the timeout may end the connection.
        with suppress(ConnectionError):
            self._socket.send(datagram)

    def _receive(self, wait: float) -> Iterator[tuple[int, bytes]]:
        while select.select([self._socket], [], [], wait)[0]:
            wait = 0
            with suppress(ConnectionError):
                if opened := self._open(self._socket.recv(2048)):
                    self._heard_at = time.monotonic()
                    yield opened

    def _open(self, datagram: bytes) -> tuple[int, bytes] | None:
        size, kind = divmod(int.from_bytes(datagram[:1]), 16)
        if not 1 <= size <= 8:
            return None
        sequence = int.from_bytes(datagram[1 : 1 + size], "little")
        nonce = struct.pack("<4xQ", sequence)
        try:
            body = self._down.decrypt(nonce, datagram[1 + size :], PREAMBLE + datagram[:1])
        except InvalidTag:
            return None
        if kind >= KEEP_ALIVE:
            if sequence <= self._seen[sequence % REPLAY_WINDOW]:
                return None
            self._seen[sequence % REPLAY_WINDOW] = sequence
        return kind, body
