"""A contest's board. Test scores appear on it only once the contest is revealed."""

from collections import defaultdict
from statistics import fmean

from app import sheet
from app.text import counted, sentence, table
from ccl.hosting.rooms import contests, trials
from ccl.hosting.rooms.record import LECTURER, Choice, Contest, Entry
from ccl.methods import METHODS

ROWS = 8  # and the lecturer's


def draw(contest: Contest, narrow: bool = False) -> None:
    ranked, revealed = contests.ranking(contest), contest.stage == "revealed"
    rows = []
    for place, entry in enumerate(ranked, 1):
        if place <= ROWS or entry.seat == LECTURER:
            choice = METHODS[entry.choice.method].title if narrow else settings(entry.choice)
            test = [f"{entry.test:.1f}% ({_test_place(entry, ranked)})"] if revealed else []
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
    first, place = ranked[0], _test_place(ranked[0], ranked)
    scored = {entry.choice: _gap(entry) for entry in contest.entries if entry.validation is not None}
    words = [
        f"{player(first.seat)} won on validation, and "
        + ("also comes first on test." if place == 1 else f"falls to place {place} on test."),
        f"From validation to test, that entry moved by {_gap(first):+.1f} points, "
        f"and the average entry by {fmean(scored.values()):+.1f}.",
    ]
    if lecturer := next((entry for entry in ranked if entry.seat == LECTURER), None):
        ahead = sum((entry.validation or 0) > (lecturer.validation or 0) for entry in ranked)
        words.append(
            f"The lecturer takes place {ahead + 1} on validation, and {_test_place(lecturer, ranked)} on test."
        )
    return " ".join([*words, "The best of many tries is partly luck, so a paper reports the test score."])


def results(contest: Contest) -> dict[int, list[str]]:
    """A line on each try, by seat."""
    ranked, lines = contests.ranking(contest), defaultdict(list)
    places = {id(entry): place for place, entry in enumerate(ranked, 1)}
    for entry in contest.entries:
        outcome = entry.failed or "in training…"
        if entry.validation is not None:
            outcome = f"{entry.validation:.1f}% on validation"
            outcome += f", place {places[id(entry)]} of {len(ranked)}" if id(entry) in places else ""
            outcome += f"; {entry.test:.1f}% on test" if contest.stage == "revealed" else ""
        lines[entry.seat].append(f"{settings(entry.choice)}: {outcome}")
    return lines


def player(seat: int) -> str:
    return "The lecturer" if seat == LECTURER else f"Player {seat}"


def settings(choice: Choice) -> str:
    stored = f", {counted(choice.buffer_size, 'image')}" if trials.stores_images(choice.method) else ""
    return f"{METHODS[choice.method].title}{stored}, compute {choice.compute}, rate ×{choice.lr_factor:g}"


def _gap(entry: Entry) -> float:
    return (entry.test or 0) - (entry.validation or 0)


def _test_place(entry: Entry, ranked: list[Entry]) -> int:
    return 1 + sum((other.test or 0) > (entry.test or 0) for other in ranked)
