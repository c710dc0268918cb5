"""A step of a lesson, and what its block asks for. docs/teaching.md gives the format.

A step has one set of runs. Its view is given all of them, and its answer can read no others.
"""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ccl.data import scenario
from ccl.errors import UserError, unknown
from ccl.methods import METHODS
from ccl.settings.fields import as_text
from ccl.store.run import Run
from ccl.teaching import formulas, landscape, plane, readings, regression
from ccl.teaching.recordings import RecordingSpec

Model = TypeVar("Model", bound=BaseModel)

RESERVED = ("lesson", "step", "guess", "at", "live", "present")  # a link has these beside the pickers
BUILT_IN = METHODS.built_in  # a lesson must read the same where its plug-in is not loaded
MOST_VARIANTS, MOST_RUNS = 200, 100
VARIABLE = re.compile(r"\$([A-Za-z]\w*)")
KEY = r"""(^|[\[.{{,])\s*["'“]?{}["'”]?\s*[=.\]]"""
RANKING = re.compile(r"\s*(highest|lowest)\s+(.+?)\s*", re.IGNORECASE)


class Simulation(Protocol):
    def figures(self) -> dict[str, float]: ...


SIMULATIONS: dict[str, Callable[..., Simulation]] = {
    "plane": plane.experiment,
    "line": regression.experiment,
    "landscape": landscape.experiment,
}
SIMULATED = {"units": (1, 512), "centre": (-1.5, 1.5), "strength": (0, 30)}  # beyond these, descent diverges or is slow


class Mistake(UserError):
    """Its message names the lesson's file and line."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Block(_Strict):
    question: str = ""
    choices: list[str] = []
    answer: str | dict[str, str] = ""
    evidence: str = ""
    because: str | dict[str, str] = ""
    view: str = ""
    caption: str = ""
    given: list[str] = []
    live: bool = True
    settings: dict[str, Any] = {}
    runs: dict[str, dict[str, Any]] = {}
    grid: dict[str, Any] = {}
    simulation: dict[str, int | float | str] = {}

    @field_validator("answer", "choices", mode="before")
    @classmethod
    def _true_or_false(cls, given: Any) -> Any:
        if isinstance(given, list):
            return list(map(cls._true_or_false, given))
        return str(given) if isinstance(given, bool) else given


class _DeclaredPicker(_Strict):
    options: list[Any] | dict[str, str | dict[str, Any]] = Field(min_length=1)
    title: str = ""
    default: Any = None


@dataclass(frozen=True)
class Picker:
    title: str
    titles: dict[str, str]  # of its options, by their text in a link
    variables: dict[str, dict[str, Any]]  # that each option sets
    default: str


@dataclass(frozen=True)
class Outcome:
    right: tuple[str, ...]  # several choices only in a tie
    evidence: str
    because: str
    usual: str | None  # the answer that the lesson explains, if this is another

    @property
    def answer(self) -> str:
        return " and ".join(self.right)


@dataclass(frozen=True, eq=False)
class Step:
    file: Path
    line: int  # of its heading, from 1
    lesson: str
    lesson_title: str
    number: int
    title: str
    prose: str  # as HTML
    declared: dict[str, Any] = field(default_factory=dict)
    source: dict[int, str] = field(default_factory=dict)  # its block's lines, by their numbers
    mistake: str | None = None  # what kept it from being read

    @property
    def optional(self) -> bool:
        return self.title.lower().endswith("(optional)")

    @property
    def picker_names(self) -> list[str]:
        return list(self._pickers)

    @contextmanager
    def blaming(self, *keys: str) -> Iterator[None]:
        """An error within names the line of these nested keys, or of the word in it that is unknown."""
        try:
            yield
        except Mistake:
            raise
        except UserError as error:
            line = self.line
            for key in keys:
                line = self._find(KEY.format(re.escape(key)), line) or line
            if named := re.match(r"Unknown [^']*'([^']+)'|(\w+) cannot be|`(.+?)`", str(error)):
                word = re.escape("".join(named.groups("")))
                line = self._find(word, line) or self._find(KEY.format(word), 0) or line  # `settings` stands above
            raise Mistake(f"{self.file.name}, line {line}: {error}") from None

    def _find(self, pattern: str, start: int) -> int | None:
        return next((at for at, text in self.source.items() if at >= start and re.search(pattern, text, re.I)), None)

    @cached_property
    def opening(self) -> "Variant":
        """What the question is about."""
        return self.variant({})

    def variant(self, picks: Mapping[str, str]) -> "Variant":
        if self.mistake:
            raise Mistake(self.mistake)
        pickers, chosen, variables = dict[str, Picker](), dict[str, str](), dict[str, Any]()
        for key, picker in self._pickers.items():
            if key not in variables:  # else an earlier picker has settled it
                pickers[key], chosen[key] = picker, picks[key] if picks.get(key) in picker.titles else picker.default
                variables |= picker.variables[chosen[key]]
        declared = {key: value for key, value in self.declared.items() if key != "pickers"}
        block = self._validated(Block, _substituted(_substituted(declared, variables), variables))
        return Variant(self, pickers, chosen, block)

    def variants(self) -> list["Variant"]:
        """One for each way to set the pickers."""
        options = [picker.titles for picker in self._pickers.values()]
        every = list(itertools.islice(itertools.product(*options), MOST_VARIANTS + 1))
        with self.blaming("pickers"):
            if len(every) > MOST_VARIANTS:
                raise UserError(f"The pickers can be set in over {MOST_VARIANTS} ways. Give them fewer options.")
        found = (self.variant(dict(zip(self._pickers, texts, strict=True))) for texts in every)
        return list({tuple(variant.picks.items()): variant for variant in found}.values())

    @cached_property
    def _pickers(self) -> dict[str, Picker]:
        with self.blaming("pickers"):
            if not isinstance(declared := self.declared.get("pickers", {}), dict):
                raise UserError("Write the pickers under a line [pickers], such as: buffer = [10, 50]")
        return {key: self._picker(key, about) for key, about in declared.items()}

    def _picker(self, key: str, declared: Any) -> Picker:
        long_form = declared if isinstance(declared, dict) else {"options": declared}
        about = self._validated(_DeclaredPicker, long_form, "pickers", key)
        titles, variables = {}, {}
        for value in about.options:
            more = about.options[value] if isinstance(about.options, dict) else {}
            more, text = {"title": more} if isinstance(more, str) else dict(more), as_text(value)
            titles[text] = str(more.pop("title", _title(key, value)))
            variables[text] = {key: value, key.capitalize(): titles[text]} | more
        default = next(iter(titles)) if about.default is None else as_text(about.default)
        with self.blaming("pickers", key):
            if key in RESERVED or not re.fullmatch(r"[a-z]\w*", key):
                raise UserError(f"A picker's name is one word in small letters, and none of: {', '.join(RESERVED)}.")
            if default not in titles:
                raise unknown("option", default, titles)
        return Picker(about.title or key.replace("_", " ").capitalize(), titles, variables, default)

    def _validated(self, model: type[Model], values: Any, *keys: str) -> Model:
        try:
            return model.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            where = list(map(str, problem["loc"][:2]))
            with self.blaming(*keys, *where):
                if problem["type"] == "extra_forbidden":
                    raise unknown("key", where[0], model.model_fields) from None
                if where[0] == "runs" and where[-1].lower() in Block.model_fields.keys() - {"runs"}:
                    raise UserError(f"Move `{where[-1]}` above the line [runs]. All below that is a run.") from None
                if where[0] == "runs":
                    raise UserError('Under [runs], a run looks like this: "Replay" = { method = "er" }') from None
                raise UserError(f"{where[0]}: {problem['msg'].replace('Input', 'it', 1)}.") from None


class Variant:
    """A step with its pickers set."""

    def __init__(self, step: Step, pickers: dict[str, Picker], picks: dict[str, str], block: Block) -> None:
        self.step, self.pickers, self.picks, self.block = step, pickers, picks, block
        self.question = block.question
        self.runs = self._runs()
        self.ranking: tuple[str, str] | None = None
        self.choices = self._choices() if self.question else []
        with step.blaming("answer"):
            if block.answer and "question" not in step.declared:
                raise UserError("There is an answer, but no question.")
        with step.blaming("given"):
            for label in set(block.given) - set(self.runs):
                raise unknown("run", label, self.runs)

    @property
    def judged(self) -> dict[str, RecordingSpec]:
        """The runs that the answer turns on. The others stand beside them."""
        if isinstance(rules := self.block.answer, dict):
            quoted = (label for rule in rules.values() for label in formulas.quoted(rule))
            return {label: self.runs[label] for label in quoted if label in self.runs}
        return {label: self.runs[label] for label in self.choices} if self.ranking else self.runs

    @property
    def is_asked(self) -> bool:
        """Whether this is the experiment that the step opens on and asks about, in whatever view."""
        opening, keys = self.step.opening, ("question", "answer", "simulation")
        return self.judged == opening.judged and all(getattr(self.block, k) == getattr(opening.block, k) for k in keys)

    def simulate(self, seed: int = 0) -> Simulation | None:
        if not (settings := dict(self.block.simulation)):
            return None
        with self.step.blaming("simulation"):
            if (name := str(settings.pop("name", ""))) not in SIMULATIONS:
                raise unknown("simulation", name, SIMULATIONS)
            if self.runs:
                raise UserError("A step has runs or a simulation, not both.")
            try:
                if all(low <= settings.get(key, low) <= high for key, (low, high) in SIMULATED.items()):  # type: ignore[operator]
                    return SIMULATIONS[name](seed, **settings)
            except (TypeError, ValueError):
                pass
            limits = ", ".join(f"{key} from {low} to {high}" for key, (low, high) in SIMULATED.items())
            raise UserError(f"The simulation {name} cannot take these settings. It has one of: {limits}.")

    def outcome(self, runs: Mapping[str, Run], simulation: Simulation | None = None) -> Outcome:
        """The answer, from this variant's finished runs."""
        block, names = self.block, _figures(runs, simulation)
        right, evidence = [str(block.answer)], ""
        with self.step.blaming("answer"):
            if self.ranking:
                end, figure = self.ranking
                values = {label: names[figure](label) for label in self.choices}
                shown = {label: readings.show(figure, value) for label, value in values.items()}
                best = readings.show(figure, (max if end == "highest" else min)(values.values()))
                right = [label for label in shown if shown[label] == best]  # figures that read the same are a tie
                scores = ", ".join(f"{label} {text}" for label, text in shown.items())
                evidence = f"{readings.TITLES[figure]}: {scores}."
            elif isinstance(block.answer, dict):
                right = [choice for choice, rule in block.answer.items() if formulas.holds(rule, names)][:1]
                if not right:
                    raise UserError('No choice comes true. Give the last one the rule "otherwise".')
            else:
                right = [self._choice(block.answer)]
        with self.step.blaming("evidence"):
            evidence = formulas.fill(block.evidence, names) or evidence
        with self.step.blaming("because"):
            written = block.because if isinstance(block.because, dict) else {right[0]: block.because}
            reasons = {self._choice(choice): reason for choice, reason in written.items() if reason}
            because = next((reasons[choice] for choice in right if choice in reasons), "")
            because = formulas.fill(because, names) if runs or simulation else because
        return Outcome(tuple(right), evidence, because, None if because else next(iter(reasons), None))

    def _choice(self, text: str) -> str:
        if text in self.choices:
            return text
        for choice in self.choices:
            if choice.casefold().strip() == text.casefold().strip():
                return choice
        raise unknown("choice", text, self.choices)

    def _choices(self) -> list[str]:
        block = self.block
        with self.step.blaming("question"):
            if not block.answer:
                raise UserError('The question needs an answer: one of its choices, or "highest average_accuracy".')
        with self.step.blaming("answer"):
            self.choices = list(block.answer) if isinstance(block.answer, dict) else block.choices
            is_a_choice = str(block.answer).casefold() in map(str.casefold, block.choices)
            if not is_a_choice and (ranking := RANKING.fullmatch(str(block.answer))):
                self.ranking = ranking[1].lower(), readings.figure_named(ranking[2])
                self.choices = block.choices or list(self.runs)
                for label in set(self.choices) - set(self.runs):
                    raise unknown("run", label, self.runs)
            if self.runs and not self.ranking:
                self._hold_to_the_runs()
            if len(set(self.choices)) < max(len(self.choices), 2):
                raise UserError("A question needs two or more different choices, or runs to rank by highest or lowest.")
            if isinstance(block.answer, str) and not self.ranking:
                self._choice(block.answer)
        return self.choices

    def _hold_to_the_runs(self) -> None:
        """A choice that is a method must play, and only the figures may pick among the runs."""
        methods = {method.title.casefold(): name for name, method in BUILT_IN.items()}
        labels, playing = set(map(str.casefold, self.runs)), {dict(s.changes)["method"] for s in self.runs.values()}
        named = [choice for choice in self.choices if choice.casefold() in labels | methods.keys()]
        for choice in named:
            if choice.casefold() not in labels and methods[choice.casefold()] not in playing:
                raise UserError(f"'{choice}' is a choice, but does not play in this step. Add it under [runs].")
        if not self.choices or (named and (isinstance(self.block.answer, str) or not self.judged)):
            raise UserError('Let the runs give the answer, as in "highest average_accuracy" or "lowest forgetting".')

    def _runs(self) -> dict[str, RecordingSpec]:
        block, runs = self.block, dict[str, RecordingSpec]()
        for label, settings in [*block.runs.items(), *self._grid()]:
            with self.step.blaming(*(["runs", label] if label in block.runs else ["grid"])):
                settings = {re.sub("[- ]", "_", key.lower()): v for key, v in (block.settings | settings).items()}
                if not isinstance(method := settings.get("method"), str):
                    raise UserError(f"The run '{label}' needs a method, such as: method = \"er\"")
                if not all(isinstance(v, str | int | float) for value in settings.values() for v in _listed(value)):
                    raise UserError(f"A setting of the run '{label}' is neither a word, a number nor a list of those.")
                titled = {known.title.lower(): name for name, known in BUILT_IN.items()}
                settings["method"] = (
                    method.lower() if method.lower() in BUILT_IN else titled.get(method.lower(), method)
                )
                spec = RecordingSpec.of(self.step.file.parent, **settings)
                if label in block.runs or spec not in runs.values():
                    runs[label] = spec
                if len(runs) > MOST_RUNS:
                    raise UserError(f"A step has at most {MOST_RUNS} runs.")
        return runs

    def _grid(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """A run for each combination that its method can serve. `family` keeps the methods of one family."""
        axes = {key: _listed(values) for key, values in self.block.grid.items() if key != "family"}
        for values in itertools.product(*axes.values()) if axes else ():
            settings = dict(zip(axes, values, strict=True))
            if method := BUILT_IN.get(str((self.block.settings | settings).get("method"))):
                kind = str(settings.get("scenario"))
                unserved = kind in scenario.TITLES and kind not in method.scenarios
                if unserved or self.block.grid.get("family", "all") not in ("all", method.family):
                    continue
            yield ", ".join(_title(key, value) for key, value in settings.items()), settings


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _title(key: str, value: Any) -> str:
    text = f"{value:g}" if isinstance(value, float) else as_text(value)
    if key == "method" and text in BUILT_IN:
        return BUILT_IN[text].title
    titles: Mapping[Any, str] = scenario.TITLES if key == "scenario" else readings.TITLES
    return titles.get(text, text.capitalize())


def _substituted(node: Any, variables: Mapping[str, Any]) -> Any:
    """`$name` by itself becomes the value, of whatever type. Within a text it becomes text."""

    def within(text: str) -> str:
        return VARIABLE.sub(lambda found: as_text(variables.get(found[1], found[0])), text)

    if isinstance(node, dict):
        return {within(key): _substituted(value, variables) for key, value in node.items()}
    if isinstance(node, list):
        return [_substituted(value, variables) for value in node]
    if isinstance(node, str):
        return variables.get(node[1:], node) if VARIABLE.fullmatch(node) else within(node)
    return node


def _figures(runs: Mapping[str, Run], simulation: Simulation | None) -> formulas.Names:
    def run(label: str) -> Run:
        if label not in runs:
            raise unknown("run", str(label), runs)
        return runs[label]

    def reader(figure: str) -> Callable[[str], float]:
        return lambda label: readings.required(run(label), figure, label)

    if simulation:
        return {name: value.__float__ for name, value in simulation.figures().items()}
    by_network = {"network_accuracy": lambda label, network: readings.network_accuracy(run(label), network)}
    return {figure: reader(figure) for figure in readings.TITLES} | by_network
