"""How a method declares its parameters. Widgets, help texts and validation are generated from this."""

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

    lr: float = param(0.05, "Learning rate.", "η", gt=0, le=10)


class ReplayParams(Params):
    replay_batch_size: int = param(32, "Stored images replayed in a step.", ge=1, le=1024)
