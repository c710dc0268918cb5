"""What a method may report of its inner workings. Each kind of report has a view, which serves any method."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

MAX_POINTS, MAX_LAYERS, MAX_CLASSES = 100, 6, 20
RIGHT_ANGLE = 90

STRICT = ConfigDict(strict=True, allow_inf_nan=False)
Index = Annotated[int, Field(ge=0, le=10**15)]
Sizes = Annotated[list[Annotated[float, Field(ge=0)]], Field(max_length=MAX_POINTS)]
Marks = Annotated[str, Field(pattern="^[01]+$", max_length=MAX_POINTS)]
Png = Annotated[str, Field(pattern="^[A-Za-z0-9+/=]*$", max_length=10_000)]  # in base64


@with_config(STRICT)
class Ownership(TypedDict):
    kind: Literal["ownership"]
    of: Literal["units", "weights", "modules"]
    layers: Annotated[list[list[Marks]], Field(max_length=MAX_LAYERS)]  # for each task so far, 1 where it uses a part
    owned: list[Annotated[float, Field(ge=0, le=1)]]  # the share of all parts that each task was the first to use


@with_config(STRICT)
class Importance(TypedDict):
    """A sample of the weights, from the least important to the most."""

    kind: Literal["importance"]
    importance: Sizes
    distance: Sizes  # from where the penalty holds each


@with_config(STRICT)
class Angles(TypedDict):
    """Between the new gradient and the remembered one, in this task so far. Above 90° the step was corrected."""

    kind: Literal["angles"]
    steps: Annotated[list[Index], Field(max_length=MAX_POINTS)]
    degrees: Annotated[list[Annotated[int, Field(ge=0, le=180)]], Field(max_length=MAX_POINTS)]


@with_config(STRICT)
class Dream(TypedDict):
    output: Index
    share: Annotated[float, Field(ge=0, le=1)]  # of all that the generator makes
    picture: Png  # one sample; empty if the generator has lost the class


@with_config(STRICT)
class Dreams(TypedDict):
    kind: Literal["dreams"]
    classes: Annotated[list[Dream], Field(max_length=MAX_CLASSES)]


Report = Ownership | Importance | Angles | Dreams
