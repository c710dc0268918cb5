import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from app import sheet
from app.course import handover
from app.course.authoring import Check
from app.course.stage import Stage
from ccl.errors import UserError
from ccl.methods import METHODS
from ccl.teaching import formulas, lessons, readings

LESSON = """# Does more memory help?

## Ten images or two hundred

Both networks learn the same five tasks. They differ in how many old images they may keep.

```toml
question = "Which ends with the higher accuracy?"
answer = "highest average_accuracy"
view = "heatmap"

[runs]
"Ten images" = { method = "er", backbone = "mlp", buffer_size = 10 }
"Two hundred images" = { method = "er", backbone = "mlp", buffer_size = 200 }
```

## A question without an experiment

```toml
question = "Which scenario tells the network the task?"
choices = ["Class-IL", "Task-IL"]
answer = "Task-IL"
```

## A step of words alone

It needs no block.
"""
TITLES = ["Ten images or two hundred", "A question without an experiment", "A step of words alone"]


def written(folder, text=LESSON, name="memory.md"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


ACCENTED = LESSON.replace("Both networks", "Café’s networks")
SAVED = {
    "plain": ACCENTED,
    "notepad": codecs.BOM_UTF8 + ACCENTED.replace("\n", "\r\n").encode(),
    "utf-16": ACCENTED.replace("\n", "\r\n").encode("utf-16"),
    "ansi": ACCENTED.encode("cp1252"),
    "curly quotes": ACCENTED.replace('"heatmap"', "“heatmap”").replace('"Ten images"', "“Ten images”"),
    "hard spaces": ACCENTED.replace(" = ", "\xa0=\xa0").replace("## ", "##\xa0"),
    "capitals": ACCENTED.replace("```toml", "``` TOML").replace("view", "View").replace('"er"', '"ER"'),
    "in words": ACCENTED.replace("highest average_accuracy", "Highest average accuracy"),
    "tight headings": ACCENTED.replace("## ", "##").replace("\n\n", "\n"),
    "bare fences": ACCENTED.replace("```toml", "```"),
    "another language": ACCENTED.replace("```toml", "```ini"),
    "indented": ACCENTED.replace("\n", "\n    ").replace("    ##", "##"),
    "underlined heading": ACCENTED.replace("## A step of words alone", "A step of words alone\n---"),
    "a run over lines": ACCENTED.replace(', backbone = "mlp"', ',\n  backbone = "mlp"'),
    "a word processor's rule": ACCENTED.replace(
        '"highest average_accuracy"',
        '{ "Ten images" = "average_accuracy(‘Ten images’) > 90", "Two hundred images" = "Otherwise" }',
    ),
    "front matter": "---\ntitle: x\n---\n<!-- ## not yet\n-->\n" + ACCENTED,
}


@pytest.mark.parametrize("way", SAVED)
def test_a_lesson_reads_the_same_however_it_was_saved_or_typed(tmp_path, way):
    steps = lessons.read(written(tmp_path, SAVED[way]))
    assert [step.title for step in steps] == TITLES and "Café’s networks" in steps[0].prose
    assert [spec.name for spec in steps[0].opening.runs.values()] == [
        f"er-backbone=mlp-buffer_size={size}" for size in (10, 200)
    ]
    assert [Stage.recorded(step.opening).outcome().answer for step in steps[:2]] == ["Two hundred images", "Task-IL"]


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ('view = "heatmap"', "view = heatmap", 10, "quotes"),
        ('view = "heatmap"', 'view = "heatmap', 10, "closing quote"),
        ('view = "heatmap"', 'view = "heetmap"', 10, "Did you mean 'heatmap'"),
        ('view = "heatmap"', 'veiw = "heatmap"', 10, "Did you mean 'view'"),
        ("average_accuracy", "avrage_accuracy", 9, "Did you mean 'average_accuracy'"),
        ("average_accuracy", "omega_base", 9, "has no omega_base"),
        ('"highest average_accuracy"', "{ A = \"forgetting('SGD') > 1\", B = 'otherwise' }", 9, "Unknown run 'SGD'"),
        ('"highest average_accuracy"', "{ A = \"__import__('os').getcwd()\", B = 'otherwise' }", 9, "not a formula"),
        ('"highest average_accuracy"', "{ A = \"forgetting('Ten images')\", B = 'otherwise' }", 9, "a rule compares"),
        ("highest average_accuracy", "Ten images", 9, "Let the runs give the answer"),
        ('"highest average_accuracy"', '"Ten images"\nchoices = ["Ten images", "Both"]', 9, "Let the runs give"),
        ('"highest average_accuracy"', "{ A = \"forgetting('Ten images') < 1\", GEM = 'otherwise' }", 9, "not play"),
        ("view =", "evidence = \"{forgetting('Ten images'):d}\"\nview =", 10, "no way to round"),
        ("view =", "settings = { epochs = 0 }\nview =", 10, "epochs cannot be"),
        ('answer = "highest average_accuracy"', "", 8, "needs an answer"),
        ("buffer_size = 200", "bufer_size = 200", 14, "Did you mean 'buffer_size'"),
        ("buffer_size = 200", "buffer_size = -1", 14, "buffer_size cannot be"),
        ("buffer_size = 200", 'dataset = "nowhere"', 14, "nowhere"),
        ('"Two hundred images" =', '"Ten images" =', 14, "twice"),
        ("200 }\n", '200 }\nview = "curves"\n', 15, "above the line [runs]"),
        ("200 }\n```", "200 }", 7, "never closed"),
        ("may keep.", "may keep. ![](https://example.org/a.png)", 5, "not in the course's folder"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_spoils_only_its_step(tmp_path, right, wrong, line, words):
    check = Check(written(tmp_path, LESSON.replace(right, wrong)), print)
    [mistake] = check.mistakes
    assert mistake.startswith(f"memory.md, line {line}: ") and words in mistake
    assert [step.title for step in check.steps] == TITLES


@given(
    st.text(st.characters(categories=["L", "N", "So"]), min_size=1, max_size=300), st.sampled_from(["utf-8", "utf-16"])
)
def test_any_letters_survive_being_saved(tmp_path_factory, words, encoding):
    [step] = lessons.read(written(tmp_path_factory.mktemp("course"), f"## {words}".encode(encoding)))
    assert step.title == words


def test_lessons_go_by_their_names_and_other_files_are_passed_over(tmp_path):
    for name in ("10 last.MD", "2-second.md.txt", "1_first.md", "README.md", "._1_first.md", "notes.txt"):
        written(tmp_path, "Words.", name)
    assert [step.lesson for step in lessons.read(tmp_path)] == ["first", "second", "last"]


def test_prose_holds_its_pictures_and_no_html_of_its_own(tmp_path):
    [step] = lessons.read(written(tmp_path, "<script>x</script> [a](javascript:x) ![cat](my cat (2).png)"))
    assert "is not in the course's folder" in step.mistake
    Image.new("RGB", (4, 4)).save(tmp_path / "my cat (2).png")
    [step] = lessons.read(tmp_path)
    assert "&lt;script&gt;" in step.prose and "href" not in step.prose and 'src="data:image/webp' in step.prose


def test_quotes_and_capitals_within_a_text_are_kept(tmp_path):
    question = "Is “this” True?\nIs \\theta, or \\lambda?"
    text = LESSON.replace('"Which scenario tells the network the task?"', f'"""{question}"""')
    text = text.replace('["Class-IL", "Task-IL"]', "[True, False]").replace('answer = "Task-IL"', "answer = False")
    asked = lessons.read(written(tmp_path, text))[1].opening
    assert (asked.question, asked.outcome({}).answer) == (question, "False")


def test_a_tie_makes_both_choices_right(tmp_path):
    tied = LESSON.replace("highest average_accuracy", "lowest parameters")
    assert Stage.recorded(lessons.read(written(tmp_path, tied))[0].opening).outcome().right == (
        "Ten images",
        "Two hundred images",
    )


def test_figures_that_read_the_same_are_a_tie_and_a_reason_may_quote_them(tmp_path, monkeypatch):
    monkeypatch.setattr(readings, "read", lambda run, figure: 70 + run.config.buffer_size / 10_000)
    text = LESSON.replace("view =", 'because."Two hundred images" = "{forgetting(\'Ten images\')} points."\nview =')
    outcome = Stage.recorded(lessons.read(written(tmp_path, text))[0].opening).outcome()
    assert (outcome.answer, outcome.because) == ("Ten images and Two hundred images", "70 points.")


def test_a_scatter_tells_runs_of_one_method_apart(tmp_path):
    stage = Stage.recorded(lessons.read(written(tmp_path, LESSON.replace("heatmap", "scatter")))[0].opening)
    labels = sheet.record(lambda: stage.draw(0))[-1]["figure"]["layout"]["annotations"]
    assert {label["text"] for label in labels} == {"Ten images", "Two hundred images"}


def test_a_lesson_reads_the_same_with_and_without_its_plug_in(tmp_path, monkeypatch):
    [step] = lessons.read(written(tmp_path, '```toml\n[grid]\nmethod = ["er", "myER"]\nscenario = ["task"]\n```'))
    without = step.variant({}).runs
    monkeypatch.setitem(METHODS.added, "myER", type("Mine", (), {"title": "My replay", "scenarios": ("class",)}))
    assert step.variant({}).runs == without and len(without) == 2


def test_the_check_says_when_the_reason_is_for_another_answer(tmp_path):
    text = LESSON.replace("view =", 'because."Ten images" = "Less is more."\nview =')
    assert Check(written(tmp_path, text), print).mistakes == [
        "memory.md, line 10: It explains 'Ten images', but the answer comes out as 'Two hundred images'."
    ]


def test_formulas_are_arithmetic_and_nothing_else():
    names = {"score": {"A: b": 30.0}.__getitem__}
    assert formulas.fill("{score('A: b') / 40:.0%} and {-max(1, 2) * 3}", names) == "75% and -6"
    for formula in ("9 ** 9 ** 9", "'a' * 9", "score.__self__", "[1][0]", "max('a', 'b') * 9", "open('x')"):
        with pytest.raises(UserError):
            formulas.evaluate(formula, names)


def test_a_course_on_own_images_is_recorded_once_and_can_be_moved(tmp_path, command, awkward_data, monkeypatch):
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path)
    course = tmp_path / "course"
    command("course", "new", str(course))
    assert len(lessons.read(course)) > 20 and "there already" in command("course", "new", str(course), code=2).err
    for path in course.iterdir():
        path.unlink()
    (course / "data").mkdir()
    awkward_data.rename(course / "data" / "things.npz")
    own = r'dataset = "data\things.npz", epochs = 1, buffer_size'
    written(course, LESSON.replace("buffer_size", own).replace("heatmap", "buffer"))
    assert command("course", "check", str(course)).err.count("Recording") == 2
    assert not any(tmp_path.name.encode() in path.read_bytes() for path in course.glob("recordings/*/*"))
    moved = course.rename(tmp_path / "moved")
    assert command("course", "check", str(moved)).err == ""
    stage = Stage.recorded(lessons.read(moved)[0].opening)
    assert [(run.path.parent, run.config.buffer_size) for run in stage.runs.values()] == [
        (moved / "recordings", size) for size in (10, 200)
    ]
    links = []
    monkeypatch.setattr("app.navigation.link", lambda *_, **query: links.append(query["dataset"]))
    for hosted in ("0", "1"):  # a visitor is not told where the images lie
        monkeypatch.setenv("CCL_HOSTED", hosted)
        handover.offer(stage, 0)
        assert links == [str(moved / "data" / "things.npz")] * 2
