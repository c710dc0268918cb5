import json

import pandas as pd
import pytest

from ccl import RunConfig, UserError
from ccl.data import catalog, own, uploads
from ccl.research import plans
from tests.data.own_samples import as_folder, as_zip, counts, encoded, filled, noise, offers, read, sizes, warned

PICTURES = {f"images/{i:03}.png": encoded(noise(i)) for i in range(12)}
TREES = ["ash", "érable", "oak"] * 4


def rows(pattern, header="", end="\n"):
    lines = [pattern.format(i=i, file=f"{i:03}.png", tree=tree, upper=tree.upper()) for i, tree in enumerate(TREES)]
    return end.join([*filter(None, [header]), *lines, ""]).encode()


CLEAN = rows("{file},{tree}", "filename,label")


@pytest.fixture
def with_table(tmp_path):
    return lambda table, **how: read(as_zip(tmp_path / "a.zip", PICTURES | {"labels.csv": table}), **how)


def labelled(result):
    data = result.dataset
    return {
        origin: data.classes[label]
        for split in ("train", "test")
        for origin, label in zip(result.origins[split], getattr(data, split).labels, strict=True)
    }


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        b"\xef\xbb\xbf" + rows("{file};{tree};;", "sep=;\r\nMy trees, 2024;;;\r\n;;;\r\nFile name;Class;;", "\r\n"),
        rows("{tree}\t{file}"),
        rows("images/{file} {tree}"),
        rows('{i}, "{file}" , "{tree}"', ",Bild,Art"),
        rows("{i},{tree},1.5", "image_id,species,height"),
        rows("C:\\Users\\me\\photos\\{file},{tree}", "path,category"),
        rows("./IMAGES/{i:03}.JPG,{tree}", "file_name,label"),
        CLEAN.replace("é".encode(), "e\u0301".encode()).replace(b"009.png,ash", b"009.png,Ash "),
        CLEAN + b"\n,\n" + CLEAN,
        rows('{file},"{tree}\n" ,"a ""tall""\n\none"', '"file\nname",label,notes', "\r\n"),
        rows('{file};{tree};"tall, old\nwet, green"', "file;label;notes"),
        rows("{file}\t{tree}", "file\tlabel", "\r\n").decode().encode("utf-16"),
    ],
)
def test_tables_as_people_save_them(with_table, table):
    result = with_table(table)
    assert labelled(result) == dict(zip(PICTURES, TREES, strict=True))
    assert not result.skipped and "labels.csv" in result.sentence


def test_rows_without_a_picture_and_pictures_without_a_label_are_named(with_table):
    table = CLEAN.replace(b"000.png", b"lost.png").replace(b"001.png,\xc3\xa9rable", b"001.png,N/A") + b"002.png,ash\n"
    result = with_table(table)
    assert counts(result) == {"ash": 3, "oak": 3, "érable": 3}
    assert warned(result, "lost.png (line 2)") and warned(result, "count as unlabelled: images/002.png")
    assert warned(result, "left out: images/000.png, images/001.png, images/002.png")


@pytest.mark.parametrize(
    ("column", "values"), [("split", "Train test"), ("data set", "train valid"), ("is_valid", "False True")]
)
def test_split_and_domain_columns(with_table, column, values):
    lines = [f"{i:03}.png,{tree},{values.split()[i // 6]},{'ab'[i // 3 % 2]}" for i, tree in enumerate(TREES)]
    result = with_table("\n".join([f"file,label,{column},domain", *lines]).encode())
    assert result.dataset.domains == ("a", "b") and sorted(result.origins["test"]) == list(PICTURES)[6:]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CLEAN.decode().encode("cp1252"), "Save it as 'CSV UTF-8'"),
        (CLEAN.replace(b"003.png,ash", b"003.png,ash, tall"), "Line 5 of labels.csv has more cells"),
        (CLEAN.replace(b"003.png,ash", b'003.png,"ash'), "Line 5 of labels.csv .* unclosed quote"),
        (CLEAN.replace(b",ash", b',"ash'), "Line 2 of labels.csv .* unclosed quote"),
        (rows("{file},{tree},", "file,label,notes").replace(b"oak,", b'oak,"tall', 1), "Line 4 .* unclosed quote"),
        (rows("{file},{tree},0", "file,label,split"), "line 2 of labels.csv, the split is '0'"),
        (rows("{file},{tree},x", "file,kind,site"), "label_column to one of: kind, site"),
        (rows("{file},{tree},x", "file,label,label"), "two columns called 'label'"),
        (rows("other{file},{tree}", "file,label"), "No row of labels.csv labels"),
    ],
)
def test_what_is_ambiguous_is_explained(with_table, table, message):
    with pytest.raises(own.Unclear, match=message):
        with_table(table)


def test_the_users_word_on_encoding_and_column(with_table):
    table = rows("{file},{upper},{tree}", "file,code,kind").decode().encode("cp1252")
    assert with_table(table, encoding="cp1252", label_column="Kind").dataset.classes == ("ash", "oak", "érable")


def test_roboflow(tmp_path):
    table = b"filename, ash, elm\n0.png, 1, 0\n1.png, 0, 1\n2.png, 1, 0\n3.png, 0, 1\n4.png, 1, 1\n"
    splits = ("train", "valid", "test")
    result = read(as_zip(tmp_path / "a.zip", filled(*splits) | {f"{split}/_classes.csv": table for split in splits}))
    assert (counts(result), sizes(result)) == ({"ash": 6, "elm": 6}, (4, 4, 4))
    assert warned(result, "several classes")


def test_kaggle(tmp_path):
    tables = {
        "train.csv": rows("{i},{tree}", "id,label"),
        "test.csv": rows("{i},north", "id,site"),
        "sample_submission.csv": rows("{i},ash", "id,label"),
    }
    result = read(as_zip(tmp_path / "a.zip", filled("train_images", "test_images", count=12) | tables))
    assert labelled(result) == {f"train_images/{i}.png": tree for i, tree in enumerate(TREES)}


def test_the_names_of_two_tables_give_the_split(tmp_path):
    lines = CLEAN.splitlines(keepends=True)
    tables = {"train.csv": b"".join(lines[:10]), "test.csv": b"".join(lines[:1] + lines[10:])}
    assert sorted(read(as_zip(tmp_path / "a.zip", PICTURES | tables)).origins["test"]) == list(PICTURES)[9:]


@pytest.mark.parametrize("how", [{}, {"layout": "split/class/*"}, {"labels": "val_annotations.txt"}])
def test_tiny_imagenet(tmp_path, how):
    files = filled("t/train/n7/images", "t/train/n8/images", "t/val/images", "t/test/images") | {
        "t/train/n7/n7_boxes.txt": b"0.png\t0\t0\t7\t7\n",
        "t/val/val_annotations.txt": "".join(f"{i}.png\tn{7 + i % 2}\t0\t1\t7\t7\n" for i in range(5)).encode(),
    }
    result = read(as_zip(tmp_path / "a.zip", files), **how)
    assert (counts(result), sizes(result)) == ({"n7": 8, "n8": 7}, (10, 0, 5))
    assert labelled(result)["t/val/images/1.png"] == "n8"


def test_a_table_that_contradicts_the_folders_is_offered(tmp_path):
    table = "".join(f"{site}/{i}.png,{TREES[i % 2]}\n" for site in ("north", "south") for i in range(5)).encode()
    path = as_zip(tmp_path / "a.zip", filled("north", "south") | {"trees.csv": table})
    assert counts(read(path)) == {"north": 5, "south": 5}
    assert counts(read(path, labels=offers("labels", *read(path).warnings)[0])) == {"ash": 6, "érable": 4}


def test_a_row_never_takes_the_picture_of_another_folder(tmp_path):
    table = b"a/0.png,x\na/1.png,x\na/2.png,y\na/3.png,y\nb/4.png,y\n"
    files = filled("a") | filled("b", count=1) | {"t.csv": table}
    assert warned(read(as_zip(tmp_path / "a.zip", files), labels="t.csv"), "b/4.png (line 5)")
    with pytest.raises(UserError, match=r"'0\.png' fits a/0\.png, b/0\.png"):
        read(as_zip(tmp_path / "a.zip", files | {"t.csv": table.replace(b"a/", b"")}), labels="t.csv")


def test_a_table_beside_a_plan_and_a_change_to_it(tmp_path):
    as_folder(tmp_path, PICTURES | {"trees.csv": CLEAN, "plan.toml": b"dataset = 'images'\nlabels = '.\\trees.csv'"})
    (config,) = plans.read(tmp_path / "plan.toml").configs
    assert config.labels == str(tmp_path / "trees.csv")
    assert len(catalog.load(config.dataset, config.reading).classes) == 3
    (tmp_path / "trees.csv").write_bytes(CLEAN.replace(b"oak", b"ash").replace(b"filename", b"file"))
    assert catalog.load(config.dataset, config.reading).classes == ("ash", "érable")


def test_an_upload_reaches_no_table_but_its_owners(tmp_path):
    (tmp_path / "secret.csv").write_bytes(CLEAN)
    dataset = uploads.keep("anna", "a.zip", as_zip(tmp_path / "a.zip", PICTURES).read_bytes())
    assert RunConfig(dataset=dataset, labels=uploads.keep("anna", "t.csv", CLEAN)).tasks == 2
    for labels in (str(tmp_path / "secret.csv"), "../../../secret.csv", uploads.keep("ben", "t.csv", CLEAN)):
        with pytest.raises(UserError, match=r"was not found|is not here"):
            RunConfig(dataset=dataset, labels=labels)
    with pytest.raises(UserError, match="applies to your own images"):
        RunConfig(dataset="fashion", labels=str(tmp_path / "secret.csv"))


def test_class_folders_beside_a_loose_test_folder_with_a_table_for_each(tmp_path):
    files = filled("Train/0", "Train/1", "Test", "Meta", count=4)
    for split in ("Train", "Test", "Meta"):
        names = [name for name in files if name.startswith(f"{split}/")]
        rows = [f"8,{name[6] if split == 'Train' else int(name[-5]) % 2},{name}" for name in names]
        files[f"{split}.csv"] = "\n".join(["Width,ClassId,Path", *rows]).encode()
    result = read(as_zip(tmp_path / "a.zip", files))
    assert (sizes(result), result.dataset.test.labels.tolist()) == ((8, 0, 4), [0, 0, 1, 1])
    assert not warned(result, "says otherwise")


def test_labels_that_list_several_classes_are_named(tmp_path):
    rows = [f"x/{i}.png,{['rust', 'scab', 'rust scab'][i % 3]}" for i in range(9)]
    files = filled("x", count=9) | {"train.csv": "\n".join(["image,labels", *rows]).encode()}
    assert warned(read(as_zip(tmp_path / "a.zip", files)), "classes of their own: rust scab")


@pytest.mark.parametrize("number", ["{}.0", "{:.18e}", "{:.0E}"])
def test_whole_numbers_as_scripts_write_them(tmp_path, number):
    rows = [f"{number.format(i)},{number.format(i % 2)}" for i in range(6)]
    files = filled("x", count=6) | {"labels.csv": "\n".join(["id,label", *rows]).encode()}
    assert counts(read(as_zip(tmp_path / "a.zip", files))) == {"0": 3, "1": 3}


def test_an_empty_column_of_labels_is_named(tmp_path):
    files = filled("x", count=2) | {"labels.csv": b"file,label\n0.png,\n1.png,\n"}
    with pytest.raises(UserError, match="No row has a label in the column 'label'"):
        read(as_zip(tmp_path / "a.zip", files))


def listed(numbers, pattern):
    return "".join(pattern.format(i=i, tree=tree) + "\n" for tree in ("ash", "elm") for i in numbers).encode()


@pytest.mark.parametrize(
    "tables",
    [
        {"meta/train.txt": listed((0, 1), "{tree}/{i}"), "meta/test.txt": listed((2, 3), "{tree}/{i}")},
        {"train.txt": listed((0, 1), "{tree}/{i}.png {tree}"), "test.txt": listed((2, 3), "{tree}/{i}.png {tree}")},
        {"a.csv": b"file,split\n" + listed((0, 1), "{tree}/{i}.png,train") + listed((2, 3), "{tree}/{i}.png,test")},
    ],
)
def test_splits_that_are_listed_beside_the_class_folders(tmp_path, tables):
    path = as_zip(tmp_path / "a.zip", filled("ash", "elm") | tables)
    (labels,) = offers("labels", *read(path).warnings)
    result = read(path, labels=labels)
    assert labels in read(path).choices.tables and counts(result) == {"ash": 4, "elm": 4}
    assert result.origins["test"] == ["ash/2.png", "ash/3.png", "elm/2.png", "elm/3.png"]
    assert warned(result, "left out: ash/4.png, elm/4.png")


def test_a_list_of_names_gives_no_classes(with_table):
    with pytest.raises(own.Unclear, match="no column of labels"):
        with_table(rows("{file},train", "file,split"), labels="labels.csv")


@pytest.mark.parametrize("label", ["NA", "-1"])
def test_a_class_that_looks_like_a_gap_is_named(with_table, label):
    assert warned(with_table(CLEAN.replace(b"oak", label.encode())), f"to mean 'unlabelled': {label}.")


def test_a_workbook_is_named(tmp_path):
    with pytest.raises(own.Unclear, match=r"If trees\.xlsx holds the labels, save it as 'CSV UTF-8'"):
        read(as_zip(tmp_path / "a.zip", PICTURES | {"trees.xlsx": b"PK"}))


def test_a_column_for_each_class_with_remarks_a_total_and_a_slip(with_table):
    lines = [f"{i:03}.png,{i % 2},{1 - i % 2},seen" for i in range(12)]
    table = "\n".join(["file,ash,elm,Remarks", *lines, "Total,6,6,"]).encode()
    assert counts(with_table(table)) == {"ash": 6, "elm": 6}
    with pytest.raises(own.Unclear, match=r"line 5 of labels\.csv, 'x' stands where 1 or 0 should"):
        with_table(table.replace(b"003.png,1", b"003.png,x"))


def test_a_label_may_hold_a_quoted_newline(with_table):
    assert counts(with_table(CLEAN.replace(b"oak", b'"red\noak"'))) == {"ash": 4, "red oak": 4, "érable": 4}


def metadata(suffix, objects):
    if suffix == "jsonl":
        return "\r\n".join(map(json.dumps, objects)).encode("utf-8-sig") + b"\n\n"
    frame = pd.DataFrame(objects)
    return frame.to_parquet() if suffix == "parquet" else frame.to_csv(index=False).encode()


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_hugging_faces_metadata_comes_before_folders_that_are_no_classes(tmp_path, suffix):
    objects = [
        {"mask_file_name": f"masks/{i}.png", "file_name": path, "boxes": {"x": [1]}, "label": TREES[i]}
        for i, path in enumerate(PICTURES)
    ]
    files = PICTURES | filled("masks", count=12) | {f"metadata.{suffix}": metadata(suffix, objects)}
    assert labelled(read(as_zip(tmp_path / "a.zip", files))) == dict(zip(PICTURES, TREES, strict=True))


def test_json_lines_in_each_split(tmp_path):
    objects = [{"file_name": f"{i}.png", "kind": [[0], 1, 0.0, 1, None][i], "box": {"x": 1}} for i in range(5)]
    files = filled("train", "test") | {f"{s}/metadata.jsonl": metadata("jsonl", objects) for s in ("train", "test")}
    result = read(as_zip(tmp_path / "a.zip", files))
    assert (counts(result), sizes(result)) == ({"0": 4, "1": 4}, (4, 0, 4))
    files["test/metadata.jsonl"] = files["test/metadata.jsonl"][:-20]
    with pytest.raises(UserError, match=r"Line 5 of test/metadata\.jsonl is not one JSON object"):
        read(as_zip(tmp_path / "a.zip", files), labels="metadata.jsonl")


@pytest.mark.parametrize(("folders", "top"), [("{}/{}.png", ""), ("all/{}.{}.png", ""), ("train/{}.{}.png", "train/")])
def test_captions_are_no_classes(tmp_path, folders, top):
    files = {folders.format(tree, i): encoded(noise(i)) for i, tree in enumerate(TREES)}
    objects = [{"file_name": path, "text": f"Tree number {i}"} for i, path in enumerate(files)]
    result = read(as_zip(tmp_path / "a.zip", files | {f"{top}metadata.jsonl": metadata("jsonl", objects)}))
    assert counts(result) == {"ash": 4, "oak": 4, "érable": 4} and warned(result, f"not used: {top}metadata.jsonl")


def test_metadata_that_subdivides_the_class_folders_is_only_offered(tmp_path):
    objects = [{"file_name": path, "label": path[:3] + str(int(path[4]) % 2)} for path in filled("ash", "elm")]
    path = as_zip(tmp_path / "a.zip", filled("ash", "elm") | {"metadata.jsonl": metadata("jsonl", objects)})
    assert counts(read(path)) == {"ash": 5, "elm": 5}
    assert len(counts(read(path, labels=offers("labels", *read(path).warnings)[0]))) == 4


def test_rows_of_zeros_get_a_remedy_that_works(with_table):
    lines = [f"{i:03}.png,{float(i % 3 == 0)},{float(i % 3 == 1)}" for i in range(12)]
    result = with_table("\n".join(["file,rust,scab", *lines]).encode())
    assert warned(result, "Rows of labels.csv that are all zeros (4)") and warned(result, "add a column")
    lines = [f"{line},{'1' * (i % 3 == 2)}" for i, line in enumerate(lines)]
    result = with_table("\n".join(["file,rust,scab,healthy", *lines]).encode())
    assert counts(result) == {"healthy": 4, "rust": 4, "scab": 4} and not warned(result, "zeros")


UNUSED = {
    "train_test_split.txt": "".join(f"{i + 1} {i % 2}\n" for i in range(12)).encode(),
    "image_labels.txt": "".join(f"{i + 1} {i % 3}\n" for i in range(12)).encode(),
    "test.txt": b"001.png\n002.png\n",
    "meta/folds.json": b"{}",
    "checked.csv": b"file,state\n001.png,ok\n002.png,ok\n003.png,ok\n",
    "sites.csv": b"site,height\nnorth,3\n",
    "trees.xlsx": b"PK",
}


@pytest.mark.parametrize("by_table", [False, True])
def test_every_unused_table_is_named_and_its_remedy_works(tmp_path, by_table):
    files = {f"{tree}/{i:03}.png": encoded(noise(i)) for i, tree in enumerate(TREES)}
    files = (PICTURES | {"labels.csv": CLEAN} if by_table else files) | UNUSED | {"README.txt": b"Trees"}
    result = read(as_zip(tmp_path / "a.zip", files))
    assert counts(result) == {"ash": 4, "oak": 4, "érable": 4}
    assert all(warned(result, name) for name in UNUSED) and warned(result, "the columns file, label and split")
    assert not offers("labels", *result.warnings) and not warned(result, "README")
    lines = [f"{i:03}.png,{tree},{['train', 'test'][i % 2]}" for i, tree in enumerate(TREES)]
    files["mine.csv"] = "\n".join(["file,label,split", *lines]).encode()
    assert sizes(read(as_zip(tmp_path / "a.zip", files), labels="mine.csv")) == (6, 0, 6)


@pytest.mark.parametrize("how", [{}, {"labels": "train_test_split.txt"}])
def test_a_list_of_splits_in_numbers_is_never_taken_for_classes(tmp_path, how):
    table = "".join(f"{i:03}.png {i % 2}\n" for i in range(12)).encode()
    with pytest.raises(UserError, match=r"train_test_split\.txt"):
        read(as_zip(tmp_path / "a.zip", PICTURES | {"train_test_split.txt": table}), **how)


def test_lists_of_splits_beside_a_label_table(tmp_path):
    names = [f"{i:03}.png\n".encode() for i in range(12)]
    tables = {"labels.csv": CLEAN, "train.txt": b"".join(names[:6]), "test.txt": b"".join(names[6:])}
    path = as_zip(tmp_path / "a.zip", PICTURES | tables)
    (labels,) = offers("labels", *read(path).warnings)
    assert sorted(read(path, labels=labels).origins["test"]) == list(PICTURES)[6:]


def test_lists_of_splits_beside_classes_in_the_file_names(tmp_path):
    names = [f"{tree}.{i}.png" for i, tree in enumerate(TREES)]
    files = {name: encoded(noise(i)) for i, name in enumerate(names)}
    lists = {"train.txt": "\n".join(names[:6]), "test.txt": "\n".join(names[6:])}
    path = as_zip(tmp_path / "a.zip", files | lists)
    (labels,) = offers("labels", *read(path).warnings)
    assert set(read(path, labels=labels).origins["test"]) == set(names[6:])


def test_a_table_in_each_folder_is_offered_as_one(tmp_path):
    table = "".join(f"{site}/{i}.png,{TREES[i % 2]}\n" for site in ("north", "south") for i in range(5)).encode()
    files = filled("a/north", "a/south", "b/north", "b/south") | {"a/trees.csv": table, "b/trees.csv": table}
    path = as_zip(tmp_path / "a.zip", files)
    (labels,) = offers("labels", *read(path).warnings)
    assert counts(read(path, labels=labels)) == {"ash": 12, "érable": 8}
