"""A job that is stopped leaves no half-written result, and harms no earlier one."""

import os
import signal
import subprocess
import sys

import pytest

import obligor
from tests import jobs

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and limits on files")

# The fault strikes once the first batch of the result is on the disk.
PROGRAM = """
import os, resource, sys
import pyarrow.parquet as pq
from obligor.cli.app import main

def strike():
    {fault}

def write_table(self, table, write=pq.ParquetWriter.write_table):
    write(self, table)
    strike()

pq.ParquetWriter.write_table = write_table
if {at_once}:
    strike()
main(sys.argv[1:])
"""
FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
COMMANDS = {
    "build": ["build", "parts", "--target", "bad", "--out", "out/run", "--force"],
    "score": ["score", "card.json", "parts", "--out", "out/scores.parquet"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Data in parts, and an earlier result of each command."""
    folder = tmp_path_factory.mktemp("faults")
    for name in ("parts", "temporary"):
        (folder / name).mkdir()
    for index in range(2):
        jobs.loans()[index::2].write_parquet(folder / "parts" / f"{index}.parquet")
    obligor.build(jobs.loans(), folder / "out/run", target="bad").card.save(folder / "card.json")
    obligor.score(jobs.card(), jobs.loans().head(9), folder / "out/scores.parquet")
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def struck(folder, command, fault, at_once=False):
    program = PROGRAM.format(fault=fault, at_once=at_once)
    return subprocess.run(
        [sys.executable, "-B", "-c", program, *COMMANDS[command], "--stream"],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder / "temporary")},
        capture_output=True,
        text=True,
        # A job in the background starts with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@pytest.mark.parametrize(("command", "sent"), [("build", signal.SIGTERM), ("score", signal.SIGINT)])
def test_ctrl_c_or_a_polite_kill_leaves_nothing(folder, command, sent):
    before = contents(folder)
    done = struck(folder, command, f"os.kill(os.getpid(), {sent.value})")
    assert done.returncode == 128 + sent
    assert "Traceback" not in done.stderr
    assert contents(folder) == before


def test_a_hard_kill_leaves_only_a_hidden_draft(folder):
    before = contents(folder)
    assert struck(folder, "score", "os.kill(os.getpid(), 9)").returncode == -9
    [draft] = (folder / "out").glob(".scores.parquet.*.partial")
    draft.unlink()
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("command", "at_once", "message"),
    [
        ("build", True, "Cannot write temporary files in"),
        ("build", False, "Cannot write out/run: File too large."),
        ("score", False, "Cannot write out/scores.parquet: File too large."),
    ],
)
def test_a_full_disk_gives_one_message(folder, command, at_once, message):
    before = contents(folder)
    done = struck(folder, command, FULL_DISK, at_once)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith(f"Error: {message}")
    assert "Traceback" not in done.stderr
    assert contents(folder) == before
