"""How a method declares its parameters. Widgets, help texts and validation are generated from this."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

Rule = Literal["sgd", "adam", "adamw"]
Schedule = Literal["constant", "cosine", "steps"]
Axes = Mapping[tuple[str, ...], float]

MAX_WEIGHT = 1e10


def param(default: Any, help: str, symbol: str = "", **limits: Any) -> Any:
    """A documented parameter; `limits` are pydantic's ge, gt, le and lt."""
    return Field(default, description=help, json_schema_extra={"symbol": symbol}, **limits)


def weight(default: float, help: str, symbol: str = "") -> Any:
    """The weight of a term of the loss. Tuning searches it."""
    return param(default, help, symbol, ge=0, le=MAX_WEIGHT)


def recipe(default: Any, help: str, **limits: Any) -> Any:
    """A detail of how a method trains, such as its optimiser. A run's settings name it only where it is changed."""
    return Field(default, description=help, json_schema_extra={"recipe": True}, **limits)


class Params(BaseModel):
    """A method's own parameters. Subclass it, and give each a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Pairs of parameters that say one thing in two ways, so that setting one clears the other.
    ALTERNATIVES: ClassVar[tuple[tuple[str, str], ...]] = ()
    # Weights of a mean over the logits. With fewer outputs, the same weight pulls harder on each.
    LOGIT_WEIGHTS: ClassVar[tuple[str, ...]] = ()
    # What tuning searches besides the learning rate, and by what factor. Names that stand together move together.
    SEARCH: ClassVar[Axes | None] = None

    lr: float = param(0.05, "Learning rate.", "η", gt=0, le=10)
    optimiser: Rule = recipe("sgd", "The update rule. Adam wants a far lower learning rate, such as 0.001.")
    momentum: float = recipe(0.0, "Momentum of SGD.", ge=0, lt=1)
    weight_decay: float = recipe(0.0, "Weight decay.", ge=0, le=1)
    schedule: Schedule = recipe("constant", "How the learning rate falls within each task.")

    @classmethod
    def search_axes(cls) -> Axes:
        """Without a SEARCH, every weight of the loss is searched."""
        weights: Axes = {(name,): 3.0 for name, about in declared(cls).items() if about.maximum == MAX_WEIGHT}
        rate: Axes = {("lr",): 2.0} if "lr" in cls.model_fields else {}
        return {**rate, **(weights if cls.SEARCH is None else cls.SEARCH)}

    def stated(self) -> dict[str, Any]:
        """The values that a run stores."""
        about = declared(type(self))
        return {k: v for k, v in self.model_dump().items() if not (about[k].recipe and v == about[k].default)}


class ReplayParams(Params):
    replay_batch_size: int = param(32, "Stored images replayed in a step.", ge=1, le=1024)


@dataclass(frozen=True)
class Declaration:
    type: str  # "number", "integer", "boolean" or "string"
    default: Any
    help: str
    symbol: str
    minimum: float | None
    maximum: float | None
    choices: list[str] | None
    optional: bool
    recipe: bool = False

    def allowed(self) -> str:
        if self.choices or self.type == "boolean":
            return ", ".join(map(str, self.choices or ["true", "false"]))
        ends = {"from": self.minimum, "to": self.maximum}
        limits = " ".join(f"{word} {end:g}" for word, end in ends.items() if end is not None)
        values = limits or ("text" if self.type == "string" else "a number")
        return f"{values}, or none" if self.optional else values


@lru_cache(maxsize=256)
def declared(model: type[BaseModel]) -> dict[str, Declaration]:
    """What a model says of each of its fields."""
    declarations = {}
    for name, field in model.model_json_schema()["properties"].items():
        variants = field.get("anyOf", [field])
        main = variants[0]
        declarations[name] = Declaration(
            type=main.get("type", ""),
            default=field.get("default"),
            help=field.get("description", ""),
            symbol=field.get("symbol", ""),
            minimum=main.get("minimum", main.get("exclusiveMinimum")),
            maximum=main.get("maximum", main.get("exclusiveMaximum")),
            choices=main.get("enum"),
            optional={"type": "null"} in variants,
            recipe=field.get("recipe", False),
        )
    return declarations
