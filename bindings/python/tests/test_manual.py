"""The examples of docs/python.md run as they stand."""

import re

import slackline
from conftest import ROOT

MANUAL = (ROOT / "docs/python.md").read_text()


def run_examples(heading, captures, fleet, folder, monkeypatch):
    """Runs one section's Python in a folder that has the files it names."""
    (folder / "captures").symlink_to(captures)
    (folder / "exports").symlink_to(fleet.exports)
    monkeypatch.chdir(folder)
    [section] = [part for part in MANUAL.split("\n## ") if part.startswith(heading)]
    names = {"slackline": slackline}
    for example in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
        exec(example, names)  # noqa: S102
    return names


def test_the_examples_on_traces(captures, fleet, tmp_path, monkeypatch):
    names = run_examples("Traces", captures, fleet, tmp_path, monkeypatch)
    assert names["costs"].shape == (12, 2)
    assert (tmp_path / "sweep/report.html").exists()


def test_the_example_of_a_report(captures, fleet, tmp_path, monkeypatch):
    names = run_examples("Reports", captures, fleet, tmp_path, monkeypatch)
    assert set(names["found"].verdicts) == {"console", "rest"}


def test_no_example_is_left_out():
    sections = [part for part in MANUAL.split("\n## ") if "```python" in part]
    assert [part.partition("\n")[0] for part in sections] == ["Traces", "Reports", "On Ray"]
