"""Reading a course: a folder of Markdown files, each a lesson, in which every `##` heading starts a step."""

import base64
import io
import itertools
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import charset_normalizer
import tomlkit
from markdown_it import MarkdownIt
from markdown_it.token import Token
from PIL import Image, ImageOps
from tomlkit.exceptions import TOMLKitError

from ccl.errors import UserError
from ccl.teaching.steps import Block, Mistake, Step

MOST_BYTES, PICTURE_SIDE = 1_000_000, 1200
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]
LESSON = re.compile(r"(?![._~]|readme\.)(.+?)\.(md|markdown)(\.txt)?", re.IGNORECASE)  # Notepad adds .txt
MARKDOWN = (
    MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("code")
)  # indents are free
BLOCK_START = re.compile(rf"\s*(({'|'.join(Block.model_fields)})\s*=|\[runs\])", re.IGNORECASE)
# What a word processor makes of quotes and spaces. Those within a text are left as they are.
TYPOGRAPHY = re.compile(
    r"""(?P<kept>"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*)"""
    r'|[“„](?P<double>[^“”"\n]*)[”“"]|‘(?P<single>[^‘’\n]*)’|\b(?P<switch>True|False)\b|[^\S\n]'
)
BACKSLASH = re.compile(r'(\\["\\n]|\\ *\n|\\u[0-9a-fA-F]{4})|\\')  # any other is meant as typed, as in \theta


def files(folder: Path) -> list[Path]:
    """In the order of their names, with 2 before 10."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. `ccl course new FOLDER` starts a course.")
    found = [path for path in folder.iterdir() if LESSON.fullmatch(path.name) and path.is_file()]
    if not found:
        raise UserError(f"{folder} holds no lesson. A lesson is a Markdown file, whose name ends in .md.")
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold()))


def read(folder: Path) -> list[Step]:
    """The steps as the files now stand. One with a mistake is among them, and raises it when it is used."""
    steps: list[Step] = []
    for place, path in enumerate(files(folder), 1):
        stem = LESSON.sub(r"\1", path.name)
        name = re.sub(r"^\d+[-_. ]+(?=.)", "", stem)
        name = path.name if any(step.lesson == name for step in steps) else name
        steps += _lesson(path, name, place, tuple(map(_version, _sources(path, _version(path)))))
    return steps


def _version(path: Path) -> Hashable:
    with suppress(OSError, ValueError):
        return path.stat().st_mtime_ns, path.stat().st_size
    return None


@lru_cache(maxsize=256)
def _sources(path: Path, version: Hashable) -> list[Path]:
    """A lesson's file and its pictures. It is read again when one of them changes."""
    with suppress(UserError):
        return [path, *(path.parent / _name(one) for _, one in _pictures(MARKDOWN.parse("\n".join(_lines(path)))))]
    return [path]


@lru_cache(maxsize=256)
def _lesson(path: Path, name: str, place: int, versions: Hashable) -> list[Step]:
    blank = Step(path, 1, name, f"{place}. {name}", 1, name, "")
    try:
        lines = _lines(path)
    except UserError as error:
        return [replace(blank, mistake=f"{path.name}, line 1: {error}")]
    unclosed = []
    while (fence := _unclosed(tokens := MARKDOWN.parse("\n".join(lines)))) is not None:
        unclosed.append(fence + 1)
        lines[fence] = ""  # or it would swallow the steps after it
    title = next((tokens[at + 1] for at, token in enumerate(tokens) if token.tag == "h1"), None)
    if title:
        blank = replace(blank, lesson_title=f"{place}. {_plain(title)}", title=_plain(title))
        del tokens[tokens.index(title) - 1 : tokens.index(title) + 2]
    heads = [at for at, token in enumerate(tokens) if (token.type, token.tag, token.level) == ("heading_open", "h2", 0)]
    steps = []
    for number, (start, end) in enumerate(itertools.pairwise([*(heads or [0]), len(tokens)]), 1):
        step, body = replace(blank, number=number), tokens[start:end]
        if heads:  # the words above the first step belong to it
            step = replace(step, title=_plain(body[1]), line=_line(body[0]))
            body = (tokens[:start] if number == 1 else []) + body[3:]
        try:
            for line in unclosed:
                if (number == 1 or step.line < line) and (end == len(tokens) or line < _line(tokens[end])):
                    raise _mistake(step, line, "This block is never closed. End it with a line of ```.")
            steps.append(_step(step, body))
        except Mistake as mistake:
            steps.append(replace(step, mistake=str(mistake)))
    return steps


def _lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UserError(f"A lesson's file has at most {MOST_BYTES // 10**6} MB.")
        decoded = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=ENCODINGS).best()
    except OSError as error:
        raise UserError(f"The file cannot be read: {error.strerror}.") from None
    if decoded is None:
        raise UserError("The file is not plain text. Save it as UTF-8.")
    text = re.sub(r"\r\n?", "\n", str(decoded)).replace("\ufeff", "")
    hidden = r"\A---\n\w+:.*?\n---\n|<!--.*?-->"  # front matter and comments
    text = re.sub(hidden, lambda found: "\n" * found[0].count("\n"), text, flags=re.DOTALL)
    text = re.sub(r'(!\[[^\]\n]*\])\(([^<>"\n]+?\.[A-Za-z]+)\)', r"\1(<\2>)", text)  # a picture's name may have spaces
    return re.sub(r"(?m)^(##|\A#)(?:\xa0|(?=[^#\s]))", r"\1 ", text).split("\n")


def _is_block(token: Token) -> bool:
    if token.type != "fence":
        return False
    language = token.info.strip().lower()
    return language.startswith("toml") or (not language.startswith("py") and bool(BLOCK_START.match(token.content)))


def _unclosed(tokens: Sequence[Token]) -> int | None:
    for token in tokens:
        if token.type == "fence" and token.map:
            runs_to_the_end = token.map[1] - token.map[0] - 1 <= len(token.content.splitlines())
            if runs_to_the_end or (_is_block(token) and re.search(r"(?m)^\s*(```|~~~)", token.content)):
                return token.map[0]
    return None


def _line(token: Token) -> int:
    return token.map[0] + 1 if token.map else 1


def _plain(inline: Token) -> str:
    return "".join(child.content for child in inline.children or ())


def _mistake(step: Step, line: int, message: str) -> Mistake:
    return Mistake(f"{step.file.name}, line {line}: {message}")


def _step(step: Step, body: list[Token]) -> Step:
    blocks, words = [token for token in body if _is_block(token)], [token for token in body if not _is_block(token)]
    if len(blocks) > 1:
        raise _mistake(step, _line(blocks[1]), "A step has one block. Start another step with a ## heading.")
    for token in words:
        if token.type == "inline" and BLOCK_START.match(token.content) and "\n" in token.content:
            raise _mistake(step, _line(token), "Put these lines between a line of ```toml and a line of ```.")
    for line, picture in _pictures(words):
        try:
            picture.attrs["src"] = _embedded(step.file.parent, _name(picture))
        except UserError as error:
            raise _mistake(step, line, str(error)) from None
    step = replace(step, prose=MARKDOWN.renderer.render(words, MARKDOWN.options, {}))
    if not blocks:
        return step
    source = dict(enumerate(blocks[0].content.split("\n"), _line(blocks[0]) + 1))
    return replace(step, declared=_toml(step, blocks[0]), source=source)


def _toml(step: Step, block: Token) -> dict[str, Any]:
    def straightened(found: re.Match[str]) -> str:
        kept, double, single, switch = found.groups()
        before = found.string[max(found.start() - 30, 0) : found.start()]
        if kept and re.search(r"(dataset|labels|weights)\s*=\s*$", before):
            return re.sub(r"\\+", "/", kept)  # a Windows path, in which \t is no tab
        if kept and kept.startswith('"'):
            return BACKSLASH.sub(lambda found: found[1] or r"\\", kept)
        if double is not None or single is not None:
            return f'"{double or single or ""}"'.replace("\\", "\\\\")
        return kept or (switch or " ").lower()

    lines = TYPOGRAPHY.sub(straightened, block.content).split("\n")
    try:
        declared = tomlkit.parse("\n".join(lines)).unwrap()
    except TOMLKitError as error:
        problem = re.sub(r" at line \d+ col \d+$|\.$", "", str(error))
        problem = "A text lacks its closing quote" if "Control characters" in problem else problem
        if twice := re.search(r'Key "(.*)" already exists', problem):
            at = max((at for at, text in enumerate(lines, 1) if twice[1] in text.partition("=")[0]), default=1)
            raise _mistake(step, _line(block) + at, f"'{twice[1]}' is given twice.") from None
        hint = 'A line is `name = value`, with words in "quotes" and decimals after a point.'
        at = min(getattr(error, "line", 1), len(lines) - 1)
        raise _mistake(step, _line(block) + at, f"{problem.rstrip('.')}. {hint}") from None
    return {key.lower(): value for key, value in declared.items()}


def _pictures(tokens: Sequence[Token]) -> Iterator[tuple[int, Token]]:
    return ((_line(token), child) for token in tokens for child in token.children or () if child.type == "image")


def _name(picture: Token) -> str:
    return unquote(str(picture.attrs["src"])).replace("\\", "/")


def _embedded(folder: Path, name: str) -> str:
    """A picture goes into the page itself, so that a lesson loads nothing from outside."""
    path, encoded = (folder / name).resolve(), io.BytesIO()
    try:
        if not path.is_relative_to(folder.resolve()) or not path.is_file():
            raise UserError(f"The picture {name[:80]} is not in the course's folder. Save it there.")
        with Image.open(path) as picture:
            picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
            ImageOps.exif_transpose(picture).convert("RGBA").save(encoded, "webp", quality=90)
    except (OSError, Image.DecompressionBombError):
        raise UserError(f"The picture {name[:80]} cannot be read. Save it as PNG or JPEG.") from None
    return "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()
