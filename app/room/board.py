"""A contest's board. Test scores appear on it only once the contest is revealed."""

from collections import defaultdict
from statistics import fmean
from typing import Literal

from app import sheet
from app.text import counted, sentence, table
from ccl.hosting import contests
from ccl.hosting.rooms.record import LECTURER, Choice, Contest, Entry
from ccl.methods import METHODS

ROWS = 8  # and the lecturer's
MOST_NAMED = 3  # of those who share first place

Split = Literal["validation", "test"]


def draw(contest: Contest, narrow: bool = False) -> None:
    ranked, revealed = contests.ranking(contest), contest.stage == "revealed"
    rows = []
    for row, entry in enumerate(ranked):
        if row < ROWS or entry.seat == LECTURER:
            place = _place(entry, ranked, "validation")
            choice = METHODS[entry.choice.method].title if narrow else settings(entry.choice)
            test = [f"{entry.test:.1f}% ({_place(entry, ranked, 'test')})"] if revealed else []
            rows.append([f"{place}. {player(entry.seat)}", choice, f"{entry.validation:.1f}%", *test])
    if rows:
        table(["Player", "Entry", "Validation", *(["Test (place)"] if revealed else [])], rows)
    if revealed and ranked:
        return sentence(lesson(contest), strong=True)
    waiting = sum(entry.waiting for entry in contest.entries)
    sheet.caption(
        f"{counted(len(ranked), 'player')} ranked, {counted(waiting, 'try', 'tries')} in training. "
        "A score is the mean accuracy on five Class-IL tasks of Fashion, from one run of an MLP."
    )


def lesson(contest: Contest) -> str:
    """What the test scores say of the ranking, whichever way they came out."""
    ranked = contests.ranking(contest)
    winners = [entry for entry in ranked if _place(entry, ranked, "validation") == 1]
    *earlier, last = sorted({_place(entry, ranked, "test") for entry in winners})
    on_test = f"places {earlier[0]} to {last}" if earlier else f"place {last}"
    if len(winners) == 1:
        words = [f"{player(winners[0].seat)} won on validation, and "]
        words[0] += "also comes first on test." if last == 1 else f"falls to {on_test} on test."
    else:
        words = [f"{_names(winners)} share first place on validation, and take {on_test} on test."]
    best = "that entry moved by" if len({entry.choice for entry in winners}) == 1 else "those entries averaged"
    words.append(
        f"From validation to test, {best} {_mean_gap(winners):+z.1f} points, "
        f"and the average entry moved by {_mean_gap(contest.entries):+z.1f}."
    )
    if (lecturer := next((entry for entry in ranked if entry.seat == LECTURER), None)) and winners != [lecturer]:
        words.append(
            f"The lecturer takes place {_place(lecturer, ranked, 'validation')} on validation, "
            f"and {_place(lecturer, ranked, 'test')} on test."
        )
    return " ".join([*words, "The best of many tries is partly luck, so a paper reports the test score."])


def results(contest: Contest) -> dict[int, list[str]]:
    """A line on each try, by seat."""
    ranked, revealed, lines = contests.ranking(contest), contest.stage == "revealed", defaultdict(list)
    places = {id(entry): _place(entry, ranked, "validation") for entry in ranked}
    for entry in contest.entries:
        outcome = entry.failed or "in training…"
        if entry.validation is not None:
            outcome = f"{entry.validation:.1f}% on validation"
            outcome += f", place {places[id(entry)]} of {len(ranked)}" if id(entry) in places else ""
            outcome += f"; {entry.test:.1f}% on test" if revealed else ""
        lines[entry.seat].append(f"{settings(entry.choice)}: {outcome}")
    return lines


def player(seat: int) -> str:
    return "The lecturer" if seat == LECTURER else f"Player {seat}"


def settings(choice: Choice) -> str:
    stored = f", {counted(choice.buffer_size, 'image')}" if contests.stores_images(choice.method) else ""
    return f"{METHODS[choice.method].title}{stored}, compute {choice.compute}, rate ×{choice.lr_factor:g}"


def _names(entries: list[Entry]) -> str:
    if len(entries) > MOST_NAMED:
        return counted(len(entries), "player")
    *earlier, last = (player(entry.seat) for entry in sorted(entries, key=lambda entry: entry.seat))
    return f"{', '.join(earlier)} and {last}"


def _shown(entry: Entry, split: Split) -> float:
    """Places and gaps come from the scores as the board shows them, so that the class can check them."""
    return round((entry.test if split == "test" else entry.validation) or 0, 1)


def _place(entry: Entry, ranked: list[Entry], split: Split) -> int:
    """Equal scores share a place, as in 1, 1, 3."""
    own = _shown(entry, split)
    return 1 + sum(_shown(other, split) > own for other in ranked)


def _mean_gap(entries: list[Entry]) -> float:
    trained = {entry.choice: entry for entry in entries if entry.validation is not None}
    return fmean(_shown(entry, "test") - _shown(entry, "validation") for entry in trained.values())
