"""Runs the commands on addresses that are not loopback, in a network with no way out.

Every IPv4 address is routed to this namespace itself, so the sockets here see whatever a command
sends or looks up.
"""

import os
import re
import select
import signal
import socket
import ssl
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from sandbox import wait_for

HOST = "192.0.2.1"
TOKEN = "0123456789abcdef"

# Refuses a large socket buffer as the BSDs do, and leaves a mark when it has.
BSD_BUFFERS = """
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
int setsockopt(int socket, int level, int name, const void *value, socklen_t length) {
    int is_buffer = level == SOL_SOCKET && (name == SO_RCVBUF || name == SO_SNDBUF);
    if (!is_buffer || *(const int *)value <= 1800000)
        return syscall(SYS_setsockopt, socket, level, name, value, length);
    close(creat("refused-a-buffer", 0600));
    errno = ENOBUFS;
    return -1;
}
"""


class Commands:
    def __init__(self, binary: Path, database: str) -> None:
        self.binary = binary
        self.folder = Path(tempfile.mkdtemp())
        self.env = {
            "SLACKLINE_DATABASE_URL": database,
            "SLACKLINE_INGEST_TOKEN": TOKEN,
            "SLACKLINE_DASHBOARD_TOKEN": TOKEN,
            "SLACKLINE_SECRET_FILE": "secret",
        }
        (self.folder / "secret").write_text(TOKEN)

    def start(self, line: str, **variables: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [self.binary, *line.split()],
            cwd=self.folder,
            env=self.env | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def tool(self, line: str, stdin: str = "") -> None:
        subprocess.run(
            line.split(), cwd=self.folder, input=stdin, text=True, check=True, capture_output=True
        )


def ends(process: subprocess.Popen[str], code: int) -> str:
    output = process.communicate(timeout=120)[0]
    assert process.returncode == code, f"{process.args!r}: {output}"
    return output


def stop(process: subprocess.Popen[str]) -> str:
    process.send_signal(signal.SIGINT)
    return ends(process, 0)


def waiting(*sockets: socket.socket) -> list[socket.socket]:
    return select.select(sockets, [], [], 0)[0]


def check_refusals(commands: Commands) -> None:
    with socket.create_server(("", 7600)) as peer, socket.socket(type=socket.SOCK_DGRAM) as dns:
        dns.bind(("", 53))
        for line in [
            f"serve --ingest-url http://{HOST}:7600",
            "serve --ingest-url http://ingest.example:7600",
            f"serve --ingest-url http://127.0.0.1:7600,http://{HOST}:7600",
            f"bots --server {HOST}:7600",
            "bots --server game.example:7600",
            # The port is taken, so these would fail in other words if they tried to bind it.
            "serve --http 0.0.0.0:7600",
            f"ingest --listen {HOST}:7600",
            "dashboard --listen 0.0.0.0:7600",
            "demo --listen 0.0.0.0:7600",
        ]:
            output = ends(commands.start(line), 2)
            assert "--tls-cert" in output and "--allow-cleartext" in output, f"{line}: {output}"
            assert not waiting(peer, dns), line
        # The same socket does see a sender that is allowed.
        bots = commands.start(f"bots --server {HOST}:7600", SLACKLINE_ALLOW_CLEARTEXT="1")
        wait_for("a connection", lambda: waiting(peer))
        stop(bots)


def check_proxies(commands: Commands) -> None:
    for scheme, variable, is_used in [
        ("http", "HTTPS_PROXY", False),
        ("http", "http_proxy", True),
        ("https", "HTTPS_PROXY", True),
    ]:
        with socket.create_server((HOST, 0)) as ingest, socket.create_server((HOST, 0)) as proxy:
            url = f"{scheme}://{HOST}:{ingest.getsockname()[1]}"
            line = (
                f"serve --http 0 --allow-cleartext --data {tempfile.mkdtemp()} --ingest-url {url}"
            )
            server = commands.start(line, **{variable: f"http://{HOST}:{proxy.getsockname()[1]}"})
            reached = select.select([ingest, proxy], [], [], 120)[0]
            server.kill()
            server.communicate()
            assert reached == [proxy if is_used else ingest], (scheme, variable)


def check_tls_fleet(commands: Commands) -> None:
    commands.tool(
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem "
        f"-addext subjectAltName=IP:{HOST} -addext basicConstraints=CA:FALSE"
    )
    commands.tool("cc -shared -fPIC -o bsd.so -x c -", BSD_BUFFERS)
    context = ssl.create_default_context(cafile=commands.folder / "cert.pem")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    handlers = [urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)]

    def is_up(port: int) -> bool:
        try:
            urllib.request.build_opener(*handlers).open(f"https://{HOST}:{port}/healthz").close()
        except OSError:
            return False
        return True

    tls = "--tls-cert cert.pem --tls-key key.pem"
    ingest = commands.start(f"ingest --listen 0.0.0.0:7500 {tls}")
    dashboard = commands.start(f"dashboard --listen 0.0.0.0:7300 {tls}")
    wait_for("ingest and the dashboard", lambda: is_up(7500) and is_up(7300))
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as under nohup
    # The system answers 127.0.0.2 from 127.0.0.1, as it does for any secondary address.
    server = commands.start(
        f"serve --http 0.0.0.0:7400 {tls} --udp 0.0.0.0:7410 --public-ip 127.0.0.2 "
        f"--ingest-url https://{HOST}:7500 --ingest-ca cert.pem",
        LD_PRELOAD=str(commands.folder / "bsd.so"),
    )
    signal.signal(signal.SIGHUP, usual)
    wait_for("the server", lambda: is_up(7400))
    server.send_signal(signal.SIGHUP)
    assert (commands.folder / "refused-a-buffer").exists()
    bots = commands.start(f"bots -n2 --seconds 1 --server https://{HOST}:7400 --server-ca cert.pem")
    assert "2 of 2 bots played" in ends(bots, 0)
    summary = stop(server)
    assert re.search(r"^([1-9]\d*) rows produced, \1 stored$", summary, re.MULTILINE), summary
    stop(ingest)
    stop(dashboard)


def check_network(binary: Path, database: str) -> None:
    routes = subprocess.check_output(["ip", "-4", "route"])
    assert os.getpid() < 100 and not routes, "this needs namespaces of its own"
    commands = Commands(binary, database)
    commands.tool("ip route add local 0.0.0.0/0 dev lo")
    check_refusals(commands)
    check_proxies(commands)
    check_tls_fleet(commands)
