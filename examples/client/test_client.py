"""The client against the example in docs/protocol.md, and against a real server."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
import urllib.request
from pathlib import Path
from unittest.mock import patch

from client import Client
from packets import Command

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BINARY = os.environ.get("SLACKLINE", ROOT / "target/debug/slackline")


def crouch_east(due, offset):
    return Command(offset, x=127, yaw=16384, stance=1)


def total(metrics, name):
    return sum(map(float, re.findall(rf"^slackline_{name}\b.* (\S+)$", metrics, re.MULTILINE)))


class ClientTest(unittest.TestCase):
    def test_it_sends_the_bytes_of_the_example(self):
        page = (ROOT / "docs/protocol.md").read_text()
        client = Client(0)
        with patch("client.walk", crouch_east):
            for line in page.split("```packets\n")[1].split("```")[0].splitlines():
                direction, ms, data = line.split(maxsplit=2)
                if direction == "up":
                    self.assertEqual(client.frame(int(ms) * 1000), bytes.fromhex(data), line)
                else:
                    client.receive(bytes.fromhex(data), int(ms) * 1000)
        self.assertEqual(client.last_position, (-11985, -16000))
        self.assertEqual(client.snapshots[6].next, 7)

    def test_it_joins_a_match_and_its_clock_follows_a_slower_link(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        rules = folder / "rules.toml"
        rules.write_text('default.policy = "fixed:window=400,margin=8"')
        command = [BINARY, "serve", "--http", "0", "--row-seconds", "1", "--seconds", "120"]
        command += ["--data", folder / "data", "--experiments", rules]
        server = self.enterContext(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        self.addCleanup(server.wait)
        self.addCleanup(server.terminate)
        url = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))

        play = [sys.executable, HERE / "client.py", url, "--player", "ann", "--seconds", "8"]
        report = json.loads(subprocess.check_output([*play, "--delay-ms", "150"]))
        self.assertAlmostEqual(report["target_moved_us"], 150_000, delta=40_000)
        self.assertAlmostEqual(report["last_offset_us"], report["last_target_us"], delta=40_000)
        self.assertNotEqual(report["first_position_mm"], report["last_position_mm"])

        with urllib.request.urlopen(f"{url}/metrics") as answer:
            metrics = answer.read().decode()
        # Unthrottled, every command of the second half would have been late.
        commands = total(metrics, "commands_total")
        self.assertGreater(commands, 400)
        self.assertLess(total(metrics, "starved_commands_total"), 0.35 * commands)
        self.assertEqual(total(metrics, "packets_refused_total"), 0)
