import ast
import re
from pathlib import Path

import pytest

import ccl
from app.wording import in_browser
from tests.app.test_pages import html

ENGINE = Path(ccl.__file__).parent
# Their messages are about what only a command can be asked.
TERMINAL_ONLY = ("cli/", "jobs/cluster.py", "research/sweep.py", "export/tensorboard.py", "export/network.py")


def sentences(path):
    """Every text of several words, with "task" for what is filled in. Docstrings are left out."""
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
    skipped |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in nodes:
        if isinstance(node, ast.JoinedStr | ast.Constant) and node not in skipped:
            parts = node.values if isinstance(node, ast.JoinedStr) else [node]
            text = "".join(str(part.value) if isinstance(part, ast.Constant) else "task" for part in parts)
            if text.count(" ") > 1:
                yield text


def test_no_message_of_the_engine_names_a_flag_in_the_browser():
    paths = [path for path in ENGINE.rglob("*.py") if not path.relative_to(ENGINE).as_posix().startswith(TERMINAL_ONLY)]
    flagged = [text for path in paths for text in sentences(path) if re.search(r"(?<!\S)--[a-z]", text)]
    outside_commands = [re.sub(r"`ccl [^`]*`|(?<=: )ccl .*", "", in_browser(text)) for text in flagged]
    assert len(flagged) > 15
    assert [text for text in outside_commands if re.search(r"--[a-z]", text)] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Use --scenario task or domain.", "Use Scenario Task-IL or Domain-IL."),
        ("Use --set frozen=true --set head=mlp.", "Use Frozen on and Head mlp."),
        ("lr cannot be 'batch_size'. Set eval_every too.", "Learning rate cannot be 'batch_size'. Set Eval every too."),
        ("It is stopped. `ccl resume er-1` finishes it.", "It is stopped. Resume, on the Runs page, finishes it."),
        ("a--tasks.png, image_size.csv and x/train_per_class are empty.", None),
    ],
)
def test_controls_are_named_and_the_users_words_are_kept(message, shown):
    assert in_browser(message) == (shown or message)


def test_a_page_names_the_control(visit):
    assert "Lower Tasks." in html(visit("train", tasks="11"))
