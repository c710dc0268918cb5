"""Which column of a table holds what, going by its name, and how its cells are spelt."""

import re
from collections.abc import Collection, Mapping, Sequence

from ccl.data.own.names import composed, some
from ccl.data.own.reading import Notes
from ccl.errors import UserError

# The usual names of columns. The likeliest come first.
FILE = (
    *("filepath", "filepaths", "imagepath", "imgpath", "path", "filename", "filenames", "file", "fname", "imagefile"),
    *("imagename", "imgname", "image", "images", "img", "picture", "photo", "imageid", "imgid", "id", "idcode", "name"),
)
LABEL = (
    *("label", "labels", "class", "classname", "labelname", "category", "finelabel", "species", "breed", "diagnosis"),
    *("dx", "target", "classid", "labelid", "categoryid", "coarselabel", "y"),
)
SPLIT = ("split", "splits", "datasplit", "partition")
DOMAIN = ("domain", "domains", "domainname")
_ALWAYS = "(patient|lesion|video|subject|participant)"
_WITH_ID = f"({_ALWAYS}|pat|person|case|study|series|exam|scan|slide|specimen|clip|recording|sequence|group)"
_ID = "((instance)?uu?id|u?ids?|identifier|no|nr|num|number|key|hash)"
# Words before the noun need an id after it, since has_lesion and skin_lesion name no lesion.
GROUP = re.compile(
    rf"(source|src|original|parent)?{_ALWAYS}(name|code|idx|index|file|filename|path)?"
    rf"|.*{_ALWAYS}{_ID}|{_WITH_ID}{_ID}|id(of)?{_WITH_ID}e?"
)
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-"}
WHOLE = re.compile(r"-?(\d{1,15}[.,]00?|\d([.,]\d+)?[eE]\+0\d)")
ASIDE = re.compile(r"|unnamed\d*|index|id|no|nr|row|remarks?|comments?|notes|.+filenames?")  # such as mask_file_name


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def all_named(header: Sequence[str], names: Sequence[str]) -> list[str]:
    return sorted((column for column in header if plain(column) in names), key=lambda c: names.index(plain(c)))


def named(header: Sequence[str], names: Sequence[str]) -> str | None:
    return next(iter(all_named(header, names)), None)


def is_label(column: str | None) -> bool:
    return plain(column or "") in LABEL


def tidy(cell: str) -> str:
    """Whole numbers get one spelling: pandas writes 1.0 in a column that has a gap, and NumPy writes 1.000e+00."""
    text = " ".join(composed(cell).split())
    is_disguised = WHOLE.fullmatch(text) or (text.isdecimal() and not text.isascii() and len(text) < 10)
    if is_disguised and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    return text


def label_column(
    header: Sequence[str], taken: Collection[str | None], asked: str | None, table: str, notes: Notes
) -> str:
    free = [column for column in header if column not in taken and not ASIDE.fullmatch(plain(column))]
    notes.choices.columns = list(dict.fromkeys([*notes.choices.columns, *free]))
    if asked:
        if chosen := asked if asked in header else named(header, [plain(asked)]):
            return chosen
        raise UserError(f"{table} has no column '{asked}'. Set label_column to one of: {some(free, 12)}.")
    known = all_named(free, LABEL)
    if len(known) > 1:
        notes.warn(f"The classes are taken from the column '{known[0]}'. Set label_column={known[1]} to use that one.")
    if known or len(free) == 1:
        return (known or free)[0]
    if not free:
        raise UserError(f"{table} has no column of labels. Give each row a picture and its class.")
    raise UserError(
        f"It is unclear which column of {table} holds the class. Set label_column to one of: {some(free, 12)}."
    )


def group_columns(header: Sequence[str], asked: str, notes: Notes) -> list[str]:
    """The columns whose values must stay on one side of a split. People come first.

    With group=none they still show a leak.
    """
    notes.choices.group_columns = list(dict.fromkeys([*notes.choices.group_columns, *filter(None, header)]))
    if asked in ("auto", "none"):
        found = [column for column in header if GROUP.fullmatch(plain(column))]
        return sorted(found, key=lambda column: not re.search("pat(?!h)|subject|participant|person", plain(column)))
    return [asked] if asked in header else all_named(header, [plain(asked)])[:1]


def note_groups(path: str, cells: Mapping[str, str], notes: Notes) -> None:
    for column, cell in cells.items():
        if (value := tidy(cell)).casefold() not in MISSING | {"-1", "unknown", "none"}:
            spelling = named(list(notes.groups), [plain(column)]) or column  # as in an earlier table
            notes.groups.setdefault(spelling, {})[path] = value
