"""Windows' rules, simulated elsewhere and real on Windows."""

import errno
import os
import shlex
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ccl
from ccl import paths, shell, store
from ccl.jobs import runner
from ccl.settings.experiment import Experiment
from ccl.store.create import find_or_create
from ccl.store.run import RunStatus

ON_WINDOWS = sys.platform == "win32"


@pytest.fixture
def held_open(monkeypatch):
    """Holds a file open. While it is, neither it nor its folder can be replaced, renamed or deleted."""
    held = []

    def refusing(operation):
        def guarded(*names, **options):
            for path in list(held):
                if any(path.is_relative_to(name) or Path(name) == Path(path.name) for name in names):
                    raise PermissionError(errno.EACCES, "Access is denied", str(path))
            return operation(*names, **options)

        return guarded

    if not ON_WINDOWS:
        monkeypatch.setattr(paths, "PATIENCE_SECONDS", 5.0)
        for name in ("replace", "rename", "unlink"):
            monkeypatch.setattr(os, name, refusing(getattr(os, name)))

    @contextmanager
    def hold(path):
        with paths.patiently(lambda: path.open("rb")):
            held.append(path)
            try:
                yield
            finally:
                held.remove(path)

    return hold


def hold_briefly(held_open, path):
    viewer = ExitStack()
    viewer.enter_context(held_open(path))
    threading.Timer(0.1, viewer.close).start()


@pytest.mark.parametrize("name", ["checkpoint.pt", "status.json"])
def test_a_viewer_with_an_open_file_fails_no_run(tiny, held_open, name, monkeypatch):
    monkeypatch.setattr(runner, "SAVE_INTERVAL", 0)
    monkeypatch.setattr(runner, "SAVE_SHARE", float("inf"))
    run, _ = find_or_create(Experiment(tiny()))
    ccl.resume(run, callback=lambda event: event["event"] == "task" and hold_briefly(held_open, run.path / name))
    assert run.status == "finished"
    assert sorted(path.name for path in run.path.glob("*.pt")) == ["task-001.pt", "task-002.pt", "task-003.pt"]


def test_a_program_that_never_lets_go_of_the_running_state_fails_no_run(tiny, held_open, monkeypatch):
    monkeypatch.setattr(paths, "PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(runner, "SAVE_INTERVAL", 0)
    run, _ = find_or_create(Experiment(tiny()))
    run.checkpoints.running.touch()
    with held_open(run.checkpoints.running):
        assert ccl.resume(run).accuracy == ccl.train(tiny(), again=True).accuracy


def test_a_run_is_deleted_whole_while_it_is_viewed(tiny, held_open):
    run = ccl.train(tiny())
    hold_briefly(held_open, run.checkpoints.after(0))
    store.delete(run)
    assert [path for path in store.folder().iterdir() if path.is_dir()] == []


def test_a_status_that_is_being_replaced_is_not_taken_for_an_interruption(tiny, monkeypatch):
    run, _ = find_or_create(Experiment(tiny()))
    run.write_status(RunStatus(status="stopped"))
    refusals, read = [PermissionError(errno.EACCES, "Access is denied")], Path.read_bytes

    def refused_once(path):
        if path.name == "status.json" and refusals:
            raise refusals.pop()
        return read(path)

    monkeypatch.setattr(paths, "PATIENCE_SECONDS", 5.0)
    monkeypatch.setattr(Path, "read_bytes", refused_once)
    assert (run.status, refusals) == ("stopped", [])


def test_redirected_output_is_utf_8_whatever_the_code_page(tiny):
    words = [sys.executable, "-m", "ccl.cli", "show", ccl.train(tiny()).id]
    shown = subprocess.run(words, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert "Ω" in shown.stdout.decode("utf-8")


def test_a_usual_command_reads_the_same_in_every_shell(tiny, awkward_data):
    path = awkward_data.rename(awkward_data.with_name("Sam's photos & more (2).npz"))
    command = tiny(dataset=str(path), tasks=2, class_order=[3, 2, 1, 0]).command()
    assert f'--dataset "{path}"' in command
    assert '--set "class_order=#3,#2,#1,#0"' in command


words = st.lists(st.text(st.sampled_from("aé -'\"\\$`!%&^*#,(~"), max_size=6), max_size=4)


@pytest.mark.skipif(ON_WINDOWS, reason="needs sh")
@given(words)
def test_sh_reads_back_any_words(words):
    line = shell.command_line(["printf", r"%s\n", "start", *words])
    assert subprocess.check_output(["sh", "-c", line], text=True).split("\n")[1:-1] == words
    assert shlex.split(line)[3:] == words


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        (r"C:\My photos", r'"C:\My photos"'),
        ("C:\\My photos\\", r'"C:\My photos\\"'),
        (r"\\server\a b", r'"\\server\a b"'),
        ("50% of %PATH%", '"50"^%" of "^%"PATH"^%'),
        ("$5 & more!", '"$5 & more!"'),
    ],
)
def test_words_are_quoted_for_cmd(monkeypatch, word, typed):
    monkeypatch.setattr(shell, "WINDOWS", True)
    assert shell.command_line([word]) == typed
    if ON_WINDOWS:
        line = shell.command_line([sys.executable, "-c", "import sys; print(*sys.argv[1:], sep=chr(10))", word])
        assert subprocess.check_output(line, shell=True, text=True).splitlines() == [word]
