"""What a killed writer leaves behind."""

import subprocess
import sys

import pytest

from ccl import paths

WRITER = """
import sys
from pathlib import Path
from ccl import paths

home = paths.home()
with paths.atomic_write(home / "runs/one/checkpoint.pt") as file, paths.drafting(home / "runs/new") as folder:
    with paths.atomic_write(home / "contact-sheet.png"), paths.atomic_write(Path(sys.argv[1])):
        file.write(b"half")
        (folder / "inner").mkdir(parents=True)
        print("writing", flush=True)
        input()
"""


@pytest.fixture
def writer(home, tmp_path):
    (home / "runs" / "one").mkdir(parents=True)
    (tmp_path / "out").mkdir()
    words = [sys.executable, "-c", WRITER, tmp_path / "out" / "best [1].cclrun"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process
        process.kill()


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def test_the_next_command_clears_what_a_kill_left_and_nothing_else(writer, home, command):
    writer.kill()
    writer.wait()
    (home / "runs" / "one" / ".task-001.pt.0123abcd.tmp").touch()  # without its lock
    (home / ".notes.tmp").touch()
    command("runs")
    assert names(home) == [".notes.tmp", "runs", "runs/one"]


def test_writing_a_file_again_clears_its_drafts_outside_the_home_too(writer, tmp_path):
    writer.kill()
    writer.wait()
    paths.write_whole(tmp_path / "out" / "best [1].cclrun", b"whole")
    assert names(tmp_path / "out") == ["best [1].cclrun"]


def test_a_live_writer_keeps_its_drafts(writer, home):
    before = names(home)
    paths.clear_drafts()
    assert names(home) == before
    paths.write_whole(home / "runs" / "one" / "checkpoint.pt", b"other")
    writer.communicate(b"\n")
    assert (writer.returncode, (home / "runs" / "one" / "checkpoint.pt").read_bytes()) == (0, b"half")


def test_a_write_into_a_deleted_folder_fails_by_its_own_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"status\.json'"):
        paths.write_whole(tmp_path / "gone" / "status.json", b"")
    assert names(tmp_path) == []
