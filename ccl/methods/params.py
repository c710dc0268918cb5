"""How a method declares its parameters. Widgets, help texts and validation are generated from this."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field


def param(default: Any, help: str, symbol: str = "", **limits: Any) -> Any:
    """A documented parameter; `limits` are pydantic's ge, gt, le and lt."""
    return Field(default, description=help, json_schema_extra={"symbol": symbol}, **limits)


def weight(default: float, help: str, symbol: str) -> Any:
    return param(default, help, symbol, ge=0, le=1e10)


class Params(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Pairs of parameters that say one thing in two ways, so that setting one clears the other.
    ALTERNATIVES: ClassVar[tuple[tuple[str, str], ...]] = ()
    # Weights of a mean over the logits. With fewer outputs, the same weight pulls harder on each.
    LOGIT_WEIGHTS: ClassVar[tuple[str, ...]] = ()

    lr: float = param(0.05, "Learning rate.", "η", gt=0, le=10)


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

    def allowed(self) -> str:
        if self.choices or self.type == "boolean":
            return ", ".join(self.choices or ["true", "false"])
        limits = f"from {self.minimum:g}" + ("" if self.maximum is None else f" to {self.maximum:g}")
        return limits + ", or none" * self.optional


@cache
def declared(model: type[BaseModel]) -> dict[str, Declaration]:
    """What a model says of each of its fields."""
    declarations = {}
    for name, field in model.model_json_schema()["properties"].items():
        variants = field.get("anyOf", [field])
        main = variants[0]
        declarations[name] = Declaration(
            type=main["type"],
            default=field.get("default"),
            help=field["description"],
            symbol=field.get("symbol", ""),
            minimum=main.get("minimum", main.get("exclusiveMinimum")),
            maximum=main.get("maximum", main.get("exclusiveMaximum")),
            choices=main.get("enum"),
            optional={"type": "null"} in variants,
        )
    return declarations
