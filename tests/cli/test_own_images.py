"""Leaks, groups and typed paths, from the command to the reports."""

import pytest

import ccl
from tests.app.test_pages import html
from tests.data.own_samples import as_folder, encoded, noise

LEAK = "The same image is in train and test, which inflates accuracy: 2 of 8 test images, in ash, elm."
QUICK = ("--method", "sgd", "--backbone", "mlp", "--epochs", "1")


def test_a_leak_is_stored_with_the_run_and_shown_in_each_report(command, visit, tmp_path):
    files = {f"{'test' if i >= 20 else 'train'}/{('ash', 'elm')[i % 2]}/{i}.png": noise(i % 26) for i in range(28)}
    root = as_folder(tmp_path / "data", {name: encoded(image) for name, image in files.items()})
    trained = command("train", "--dataset", str(root), *QUICK, "--json")
    assert trained["leaks"] == [LEAK] and LEAK in html(visit("train", run=trained["run"]))
    root.rename(tmp_path / "gone")
    assert LEAK in command("show", trained["run"]).out
    assert LEAK in command("report", trained["run"], "--out", str(tmp_path / "report")).err
    assert all(LEAK in (tmp_path / "report" / name).read_text("utf-8") for name in ("report.html", "table.tex"))


def test_a_typed_none_turns_grouping_off(command, tmp_path):
    root = str(as_folder(tmp_path / "data", {f"{i % 2}/{i}.png": encoded(noise(i % 10)) for i in range(30)}))
    assert command("data", "check", root, "--json")["leaks"] == []
    leaks = command("data", "check", root, "--group", "none", "--json")["leaks"]
    assert leaks and command("data", "check", root, "--set", "group=none", "--json")["leaks"] == leaks
    trained = command("train", "--dataset", root, *QUICK, "--set", "group=none", "--json")
    assert (trained["config"]["group"], trained["leaks"]) == ("none", leaks)


@pytest.mark.parametrize(
    "words",
    [["data", "check"], ["train", "--dataset"], ["train", "--plugin"], ["import"], ["sweep"]],
    ids=" ".join,
)
def test_a_tilde_before_no_users_name_is_a_missing_path(command, words):
    assert "~Pictures" in command(*words, "~Pictures/cats", code=2).err


def test_a_folder_may_begin_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = as_folder(tmp_path / "~Pictures", {f"{i % 2}/{i}.png": encoded(noise(i)) for i in range(10)})
    assert ccl.RunConfig(dataset="~Pictures").dataset == str(root.resolve())
