import json
from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

import ccl
from ccl.inspection.snapshot import snapshot
from ccl.store import event_file

OUTLINE = event_file.Outline(1, frozenset())


def lines(steps):
    return b"".join(
        json.dumps({"event": "loss", "step": step, "task": 0, "seconds": 0, "losses": {}}).encode() + b"\n"
        for step in steps
    )


def whole(content):
    return [json.loads(line) for line in content.splitlines() if line.endswith(b"}}")]


@given(sizes=st.lists(st.integers(0, len(lines(range(20)))), max_size=8))
def test_a_file_that_grows_or_is_cut_anywhere_reads_as_it_would_at_once(tmp_path_factory, sizes):
    path, content = tmp_path_factory.mktemp("run") / "events.jsonl", lines(range(20))
    for size in sizes:
        path.write_bytes(content[:size])
        assert event_file.read(path, OUTLINE) == whole(content[:size])


def test_a_replaced_or_deleted_file_is_read_anew(tmp_path):
    path = tmp_path / "events.jsonl"
    for steps in ([1, 2], [3, 4, 5]):
        path.write_bytes(lines(steps))
        assert event_file.read(path, OUTLINE) == whole(lines(steps))
    path.unlink()
    assert event_file.read(path, OUTLINE) == []


def test_only_new_events_are_parsed(tmp_path, monkeypatch):
    path, parsed = tmp_path / "events.jsonl", []
    path.write_bytes(lines(range(100)))
    event_file.read(path, OUTLINE)
    monkeypatch.setattr(event_file.Outline, "parse", lambda self, line: parsed.append(line))
    path.write_bytes(lines(range(101)))
    assert len(event_file.read(path, OUTLINE)) == 101 and parsed == lines([100]).splitlines()


def test_viewers_who_ask_together_share_one_snapshot(tiny):
    run = ccl.train(tiny())
    with ThreadPoolExecutor(8) as viewers:
        assert len(set(viewers.map(snapshot, [run] * 8))) == 1
