"""Every setting of a run, in four groups, each with its role, its range and its help text.

Stored runs are read through this module, so it loads PyTorch only when it is asked about a network.
"""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ccl.data import uploads
from ccl.data.blurry import Blur
from ccl.data.dataset import Fit, FourthBand
from ccl.data.own.reading import Reading
from ccl.data.scenario import EVAL_IMAGES, MAX_STEPS, Kind
from ccl.networks import catalog

if TYPE_CHECKING:
    from ccl.networks.transfer import Transfer

Augment = Literal["auto", "none", "crop-flip", "strong"]
Preset = Literal["lecture", "seminar", "paper"]
DeviceName = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "fp32", "bf16", "int8"]
SettingRole = Literal[
    "condition",  # what every method in a fair comparison is put to alike
    "reading",  # how own images are read. What was read has a fingerprint
    "repeat",  # results are averaged over it
    "method",  # what is being compared
    "transfer",  # how a pretrained backbone is used
    "watching",  # adds measurements, and changes no result
    "rounding",  # hardware that changes how numbers are rounded
    "speed",  # hardware that is only there to be quicker
]


def setting(
    default: Any, role: SettingRole, help: str, *, filled: bool = False, option: bool = False, **limits: Any
) -> Any:
    """`filled` marks one that a preset or the data may fill in, and `option` one with a flag of its own."""
    extra = {"role": role, "filled": filled, "option": option} | limits.pop("extra", {})
    return Field(default, description=help, json_schema_extra=extra, **limits)


class ModelSettings(BaseModel):
    """Who learns, and by what recipe."""

    method: str = setting("ccl", "method", "The continual-learning method.", filled=True, option=True)
    buffer_size: int = setting(
        0, "method", "Past images that the method may keep.", ge=0, le=1_000_000, filled=True, option=True
    )
    params: dict[str, Any] = setting({}, "method", "The method's own parameters.")
    parent: str | None = setting(None, "method", "The run that this one goes on from.", pattern=r"^[\w-]{1,100}$")
    seed: int = setting(
        0, "repeat", "Decides first weights, batches and every other chance.", ge=0, lt=2**32, filled=True, option=True
    )
    preset: Preset = setting(
        "lecture",
        "condition",
        "'lecture' runs in seconds, 'seminar' in minutes; 'paper' is the published protocol.",
        filled=True,
        option=True,
    )
    backbone: str = setting(
        "cnn",
        "condition",
        "The network. Those from resnet18-imagenet on are pretrained, as is any timm:NAME.",
        pattern=catalog.NAME_PATTERN,
        extra={"enum": list(catalog.NAMES)},
        filled=True,
        option=True,
    )
    frozen: bool | None = setting(None, "transfer", "Keep a pretrained backbone as it is. Off, it is fine-tuned.")
    head: catalog.Head | None = setting(None, "transfer", "What learns on top of a frozen backbone.")
    tune_from: int | None = setting(
        None, "transfer", "The first stage of the backbone to be fine-tuned.", ge=1, le=1000
    )
    weights: str | None = setting(
        None,
        "transfer",
        "A file with the backbone's first weights, or 'random', in place of the hub's.",
        max_length=1000,
    )
    epochs: int = setting(1, "condition", "Passes over each task's images.", ge=1, le=10_000, filled=True, option=True)
    batch_size: int = setting(32, "condition", "New images in a step.", ge=2, le=4096, filled=True)
    crop: int = setting(
        0, "condition", "Training images are shifted by up to this many pixels.", ge=0, le=8, filled=True
    )
    flip: bool = setting(False, "condition", "Mirror half of the training images.", filled=True)
    augment: Augment = setting("auto", "condition", "How training images are varied. 'auto' follows crop and flip.")


class DataSettings(BaseModel):
    """Which images are learned and scored."""

    dataset: str = setting(
        "fashion", "condition", "A dataset's name, or the path of your own images.", filled=True, option=True
    )
    train_per_class: int | None = setting(
        None, "condition", "At most this many training images of a class.", ge=1, filled=True, option=True
    )
    test_per_class: int | None = setting(None, "condition", "At most this many test images of a class.", ge=1)
    split: Literal["test", "validation"] = setting("test", "condition", "The images to score on. Tune on validation.")
    tint_strength: float | None = setting(
        None, "condition", "On fashion-colour, the chance that a training image has its class's tint.", ge=0, le=1
    )
    image_size: int | None = setting(
        None,
        "condition",
        "The side of your own images, or of a pretrained backbone's input.",
        ge=8,
        le=catalog.LARGEST_SIDE,
    )
    layout: str | None = setting(
        None, "reading", "What each folder level of your own images holds, such as split/class/*.", max_length=200
    )
    labels: str | None = setting(None, "reading", "A table that gives each picture's class.", max_length=1000)
    label_column: str | None = setting(None, "reading", "The column of a table that holds the class.", max_length=200)
    encoding: str | None = setting(
        None, "reading", "The encoding of file names and tables that are not UTF-8, such as gbk.", max_length=40
    )
    pixel_range: str | None = setting(
        None, "reading", "The values of black and white in 16-bit or float images, such as 0,4095.", max_length=60
    )
    fourth_band: FourthBand | None = setting(None, "reading", "What becomes of the fourth band of your own images.")
    fit: Fit = setting("pad", "reading", "How a picture of another shape is made to fit. 'pad' keeps its proportions.")
    group: str = setting(
        "auto", "reading", "A table's column whose values stay on one side of the split, or 'none'.", max_length=200
    )


class ProtocolSettings(BaseModel):
    """How the images become a stream of tasks, and when the learner is scored."""

    scenario: Kind = setting(
        "class", "condition", "How the data is cut into tasks, and what the learner is told.", filled=True, option=True
    )
    tasks: int = setting(
        5, "condition", "How many tasks the data is cut into.", ge=1, le=1000, filled=True, option=True
    )
    task_classes: str | None = setting(
        None, "condition", "The classes in each task, such as 4,2,2,2 or B50-Inc10. By default even.", max_length=5000
    )
    class_order: Literal["natural", "shuffled"] | tuple[int, ...] = setting(
        "natural", "condition", "'natural', 'shuffled' by the seed, or all classes by name or number, with commas."
    )
    order_seed: int | None = setting(
        None, "repeat", "Shuffles the classes, apart from the seed of the weights and batches.", ge=0, lt=2**32
    )
    disjoint_share: float = setting(
        Blur.disjoint_share, "condition", "In blurry tasks, the share of classes that stay in one task.", ge=0, le=1
    )
    blurry_share: float = setting(
        Blur.blurry_share, "condition", "The share of the other classes' images that go to any task.", ge=0, le=1
    )
    label_noise: float = setting(0.0, "condition", "The share of training images with a wrong label.", ge=0, le=1)
    imbalance: float = setting(
        1.0, "condition", "The first class keeps this many times the training images of the last.", ge=1, le=10_000
    )
    eval_every: int | None = setting(None, "watching", "Also evaluate after every so many steps.", ge=1, le=10**9)
    eval_images: int = setting(EVAL_IMAGES, "watching", "The test images of those evaluations.", ge=1, le=10**9)
    steps_per_task: int | None = setting(
        None, "condition", "A budget of steps, in place of epochs.", ge=1, le=MAX_STEPS
    )
    flops_per_task: float | None = setting(
        None, "condition", "A budget of floating-point operations, such as 1e10, in place of epochs.", ge=1, le=1e21
    )


class HardwareSettings(BaseModel):
    """Where the run trains."""

    device: DeviceName = setting("auto", "rounding", "'auto' takes CUDA, then MPS, then the CPU.", option=True)
    threads: int | None = setting(
        None, "speed", "CPU threads: by default 1 for mlp and cnn, else all.", ge=1, le=256, option=True
    )
    precision: Precision = setting(
        "auto",
        "rounding",
        "'auto' takes bf16 for large backbones where it is the faster. "
        "'int8' is for a frozen vision transformer on an x86 processor, and acts as 'auto' elsewhere.",
    )
    capture: bool = setting(True, "speed", "On a CUDA device, replay each step as a graph.")
    own_stream: bool = setting(False, "speed", "On a CUDA device, let this run's kernels run beside other runs'.")
    compile: bool = setting(False, "speed", "Compile the backbone first. That takes a minute, and pays on long runs.")


class Settings(HardwareSettings, ProtocolSettings, DataSettings, ModelSettings):
    """The groups side by side, as they are typed and stored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @property
    def has_budget(self) -> bool:
        return bool(self.steps_per_task or self.flops_per_task)

    @property
    def seed_of_order(self) -> int:
        return self.seed if self.order_seed is None else self.order_seed

    @property
    def reading(self) -> Reading:
        """For a pretrained backbone, small images stay small: it enlarges them itself, a batch at a time."""
        reading = Reading(**{key: getattr(self, key) for key in ("image_size", *with_role("reading"))})
        return replace(reading, image_size=None, input_size=self.image_size) if self.pretrained else reading

    @property
    def pretrained(self) -> bool:
        return catalog.is_pretrained(self.backbone)

    @property
    def transfer(self) -> "Transfer | None":
        if not self.pretrained:
            return None
        from ccl.networks.transfer import Transfer
        from ccl.networks.weights import Weights

        side = self.image_size or catalog.pretrained(self.backbone).side
        use = self.head or ("prompted" if self.frozen else "tuned")
        return Transfer(Weights(self.backbone, self.weights), side, use, self.tune_from, uploads.owner(self.dataset))

    @property
    def pretraining(self) -> str | None:
        """What marks a result on a pretrained backbone, such as 'DINOv2-S, pretrained, frozen'."""
        return self.transfer.words if self.transfer else None


@cache
def marked(mark: Literal["role", "filled", "option"], *values: object) -> tuple[str, ...]:
    """The names of the settings whose `mark` is one of `values`."""
    extras: dict[str, Any] = {name: field.json_schema_extra for name, field in Settings.model_fields.items()}
    return tuple(name for name, extra in extras.items() if extra[mark] in values)


def with_role(*roles: SettingRole) -> tuple[str, ...]:
    return marked("role", *roles)


def as_text(value: Any) -> str:
    """A value as it is typed after --set, or in a URL."""
    if isinstance(value, tuple | list):
        return ",".join(f"#{label}" for label in value)  # a class order, by number
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def from_text(text: str) -> str | None:
    """Numbers and switches are left to validation, which knows each setting's type."""
    return None if text.strip().lower() in ("none", "null", "all") else text.strip()
