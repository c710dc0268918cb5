"""The engine words its messages for a terminal. In the browser, they name the control in place of the flag."""

import re
from collections.abc import Iterable

from ccl.data.scenario import TITLES
from ccl.settings.fields import Settings

LABELS = {"lr": "Learning rate", "labels": "Label table", "label_column": "Column of the class"}
SPELLED_OUT = "|".join(key for key in Settings.model_fields if "_" in key)  # the other names are ordinary words
VALUE = r"[\w:/-]+(?:[.,][\w:/-]+)*"
SCENARIO = "|".join(TITLES)
# What a page does in place of a command, or else the whole command that does it.
PHRASES = {
    r"`ccl resume [^`]+` finishes": "Resume, on the Runs page, finishes",
    r"`ccl runs`": "the Runs page",
    r"(?:Give its file with|give) --plugin(?: FILE)?": "start the app as `ccl app --plugin FILE`",
    r", as --task N or task=N": "",
    r"the setting 'weights': --set weights=FILE": "Weights, under Advanced",
    r"learning rate \(lr\)": "learning rate",
}
PARTS = re.compile(
    # A whole command, a path and a quoted name stay as they are.
    r"(?P<literal>`[^`]*`|(?<=: )ccl .*|(?<!\w)'[^']*'(?!\w)|(?<!\S)(?!--)\S*[/\\]\S*)"
    rf"|(?<![\w-])--scenario (?P<scenarios>(?:{SCENARIO})(?: or (?:{SCENARIO}))*)\b"
    rf"|(?<![\w-])--set (?P<assigned>\w+)=(?P<value>{VALUE})"
    r"|(?<![\w-])--(?P<flag>[a-z-]+)(?: (?:FILE|PATH))?"
    rf"|(?<![\w.-])(?P<name>{SPELLED_OUT}|^[a-z_]+(?= cannot be ))(?![\w-]|\.\w)"
)


def label(key: str) -> str:
    """The name of a setting's or a parameter's control."""
    name = key.rpartition(".")[2]
    return LABELS.get(name, name.replace("_", " ").capitalize())


def listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def in_browser(message: str) -> str:
    for phrase, words in PHRASES.items():
        message = re.sub(rf"(?<=\. ){phrase}", words[:1].upper() + words[1:], message)
        message = re.sub(phrase, words, message)
    return PARTS.sub(_reworded, message.replace(" --set head=", " and --set head="))


def _reworded(part: re.Match[str]) -> str:
    if part["scenarios"]:
        kinds = part["scenarios"].split(" or ")
        return "Scenario " + " or ".join(title for kind, title in TITLES.items() if kind in kinds)
    if part["assigned"]:
        value = {"true": "on", "false": "off", "FILE": "with a file's path"}.get(part["value"], part["value"])
        return f"{label(part['assigned'])} {value}"
    if part["flag"] and (key := part["flag"].replace("-", "_")) in Settings.model_fields:
        return label(key)
    return label(part["name"]) if part["name"] else part[0]
