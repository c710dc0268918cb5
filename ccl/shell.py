"""Commands for the user to copy into a terminal."""

import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

WINDOWS = sys.platform == "win32"


def command_line(words: Iterable[object], for_sh: bool = False) -> str:
    """Written, where the words allow it, to mean the same in sh, PowerShell and cmd.exe.

    A student on Windows can then copy a command from a server on Linux. Other words follow this machine's
    rules, or those of sh where the command goes into a script.
    """
    return " ".join(_quoted(str(word), for_sh or not WINDOWS) for word in words)


def shareable(word: str) -> str:
    """A path, alone or after KEY=, without the user's name and this machine's folders. Other words stay.

    It is given from the home folder, or else from the working folder, or else by its last part.
    """
    key, value = re.fullmatch(r"(\w+=)?(.*)", word, re.DOTALL).groups("")  # type: ignore[union-attr]
    if not (path := Path(value)).is_absolute():
        return word
    for sign, root in (("~", Path.home().resolve()), (".", Path.cwd())):
        if root.name and path.is_relative_to(root):
            return f"{key}{sign}/{path.relative_to(root).as_posix()}"
    return f"{key}./{path.name}"


def _quoted(word: str, for_sh: bool) -> str:
    if re.fullmatch(r"[\w+=:./-]+", word, re.ASCII):
        return word
    if not re.search(r'["“”„$`!%\n]|\\\\|\\$', word):  # some shell acts on these even between double quotes
        return f'"{word}"'
    return shlex.quote(word) if for_sh else _for_cmd(word)


def _for_cmd(word: str) -> str:
    """cmd.exe expands %NAME% between quotes, so each % stands outside them, escaped."""
    # Programs take backslashes before a quote in pairs, and two quotes for one.
    parts = (re.sub(r'(\\+)(?="|$)', r"\1\1", part).replace('"', '""') for part in word.split("%"))
    return "^%".join(f'"{part}"' if part else "" for part in parts)
