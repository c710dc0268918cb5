"""No command overwrites a file that it did not make, and each may be run twice."""

import zipfile

import pytest
from PIL import Image

import ccl
from ccl.export import archive


@pytest.fixture
def run(tiny):
    return ccl.train(tiny(tasks=2))


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["thesis.docx", "mine.cclrun"])
def test_an_export_leaves_a_foreign_file_alone(run, command, tmp_path, name):
    with zipfile.ZipFile(path := tmp_path / name, "w") as file:
        file.writestr("run.json", '{"kind": "mine"}')
    before = path.read_bytes()
    assert "did not write it" in command("export", run.id, str(path), code=2).err
    assert path.read_bytes() == before


def test_an_export_replaces_an_empty_file_and_an_earlier_export(run, tiny, command, tmp_path):
    (path := tmp_path / "best").touch()
    for exported in (run, ccl.train(tiny("sgd"))):
        command("export", exported.id, str(path))
        with path.open("rb") as file:
            assert archive.import_run(file).accuracy == exported.accuracy


def test_a_sweep_packs_twice_but_not_over_a_foreign_file(command, tmp_path):
    (plan := tmp_path / "plan.toml").write_text('method = "sgd"\ntasks = 2\ntrain_per_class = 8\nbackbone = "mlp"')
    words = ["sweep", str(plan), "--workers", "1", "--export", str(tmp_path / "packed")]
    command(*words)
    command(*words)
    (packed,) = (tmp_path / "packed").iterdir()
    packed.write_text("mine")
    command(*words, code=2)
    assert packed.read_text() == "mine"


def test_a_contact_sheet_replaces_a_sheet_but_no_photo(command, awkward_data, tmp_path):
    words = ["data", "check", str(awkward_data), "--sheet"]
    for _ in range(2):
        command(*words, str(tmp_path / "sheet.png"))
    Image.new("L", (3, 3)).save(photo := tmp_path / "photo.png")
    command(*words, str(photo), code=2)
    assert Image.open(photo).size == (3, 3)


def test_a_report_writes_nothing_where_a_file_of_its_names_is_foreign(run, command, tmp_path):
    (out := tmp_path / "paper").mkdir()
    (out / "table.tex").write_text("mine")
    assert "table.tex exists" in command("report", run.id, "--out", str(out), "--no-networks", code=2).err
    assert contents(out) == {"table.tex": b"mine"}


def test_a_second_report_replaces_the_first_and_keeps_what_was_edited(run, tiny, command, tmp_path):
    out, other = tmp_path / "paper", ccl.train(tiny("sgd", tasks=2))
    command("report", run.id, "--out", str(out), "--no-networks")
    first = contents(out)
    (out / "table.tex").write_text("mine")
    command("report", other.id, "--out", str(out), "--no-networks")
    second = contents(out)
    assert {name: second[name] for name in second.keys() - first.keys()} == {"table.tex.1.bak": b"mine"}
    assert other.id.encode() in second["runs.csv"] and b"SGD" in second["table.tex"]

    (out / ".ccl-report.json").unlink()  # as in a copy made without hidden files
    command("report", run.id, "--out", str(out), "--no-networks")
    assert contents(out)["table.tex"] == first["table.tex"]
