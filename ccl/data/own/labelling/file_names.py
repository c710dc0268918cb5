"""Classes that are written in the files' names, such as cat.12.jpg."""

import re
from collections import Counter
from collections.abc import Sequence

from ccl.data.own.names import natural, stem_of

WORD_THEN_NUMBER = "class*"
LIKELY = (
    WORD_THEN_NUMBER,
    *(p.replace("_", s) for p in ("class_*", "class_*_*", "*_class", "*_class_*", "*_*_class") for s in "_-. "),
)
PATTERN = re.compile(r"(class|domain|split|\*)([ _.-]+(class|domain|split|\*))+")
CAMERA_WORDS = {
    "img",
    "image",
    "dsc",
    "dscn",
    "dscf",
    "dcim",
    "pxl",
    "p",
    "photo",
    "pic",
    "screenshot",
    "frame",
    "scan",
}
LONGEST_NAME = 255


def compiled(pattern: str) -> re.Pattern[str] | None:
    """In class_*, the star stands for one part between separators, and the class takes the rest."""
    if pattern == WORD_THEN_NUMBER:
        return re.compile(r"(?P<class>\D*?[^\W\d_])[ _.(-]*\d.*")
    pieces = re.split(r"([ _.-]+)", pattern)
    named = [word for word in pieces[::2] if word != "*"]
    if not PATTERN.fullmatch(pattern) or len(set(named)) < len(named):
        return None
    letter = f"[^{re.escape(''.join(pieces[1::2]))}]"
    meaning = {"*": f"{letter}+", "class": f"(?P<class>{letter}(?:.*{letter})?)"}
    meaning |= {word: f"(?P<{word}>{letter}+)" for word in ("domain", "split")}
    return re.compile("".join(meaning.get(piece) or f"{re.escape(piece)}+" for piece in pieces))


def read(pattern: re.Pattern[str], path: str) -> dict[str, str] | None:
    match = pattern.fullmatch(stem_of(path)[:LONGEST_NAME])
    return match.groupdict() if match else None


def plausible(pictures: Sequence[str]) -> dict[str, list[str]]:
    """The patterns that sort nearly all pictures into a few classes, with those classes. The likeliest is first."""
    sample = pictures[:: len(pictures) // 5000 + 1]
    found: dict[str, list[str]] = {}
    for text in LIKELY:
        pattern = compiled(text)
        assert pattern
        counts = Counter(said["class"] for path in sample if (said := read(pattern, path)))
        classes = sorted(counts, key=natural)
        fits = counts.total() >= 0.9 * len(sample) and 2 <= len(counts) <= counts.total() / 2
        numbers_last = text.startswith("*") and all(map(str.isdecimal, classes))  # the 12 of cat_12 only counts
        if fits and not (found and numbers_last) and classes not in found.values():
            found[text] = classes
    return found


def are_words(classes: Sequence[str]) -> bool:
    """Not IMG and DSC, which only tell cameras apart, nor the letters that random names begin with."""
    return not any(len(name) < 2 or name.casefold() in CAMERA_WORDS for name in classes)
