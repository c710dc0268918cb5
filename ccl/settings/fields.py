"""Every setting of a run, with its range and its help text."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ccl.data.blurry import Blur
from ccl.data.own.reading import FIRST_READER, READER, READING_SETTINGS, Fit, FourthBand, Reading
from ccl.data.scenario import EVAL_IMAGES, Kind
from ccl.networks import catalog
from ccl.networks.transfer import Head, Transfer
from ccl.networks.weights import Weights
from ccl.settings.presets import Preset
from ccl.training.devices import DeviceName, Precision
from ccl.training.schedule import MAX_STEPS

Augment = Literal["auto", "none", "crop-flip", "strong"]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    dataset: str = Field("fashion", description="A dataset's name, or the path of your own images.")
    method: str = Field("ccl", description="The continual-learning method.")
    scenario: Kind = Field("class", description="How the data is cut into tasks, and what the learner is told.")
    tasks: int = Field(5, ge=1, le=1000, description="How many tasks the data is cut into.")
    task_classes: str | None = Field(
        None, max_length=5000, description="The classes in each task, such as 4,2,2,2 or B50-Inc10. By default even."
    )
    buffer_size: int = Field(0, ge=0, le=1_000_000, description="Past images that the method may keep.")
    seed: int = Field(0, ge=0, lt=2**32, description="Decides first weights, batches and every other chance.")
    preset: Preset = Field(
        "lecture", description="'lecture' runs in seconds, 'seminar' in minutes; 'paper' is the published protocol."
    )
    backbone: str = Field(
        "cnn",
        pattern=catalog.NAME_PATTERN,
        description="The network. Those from resnet18-imagenet on are pretrained, as is any timm:NAME.",
        json_schema_extra={"enum": list(catalog.NAMES)},
    )
    frozen: bool | None = Field(None, description="Keep a pretrained backbone as it is. Off, it is fine-tuned.")
    head: Head | None = Field(None, description="What learns on top of a frozen backbone.")
    tune_from: int | None = Field(None, ge=1, le=1000, description="The first stage of the backbone to be fine-tuned.")
    weights: str | None = Field(
        None,
        max_length=1000,
        description="A file with the backbone's first weights, or 'random', in place of the hub's.",
    )
    epochs: int = Field(1, ge=1, le=10_000, description="Passes over each task's images.")
    train_per_class: int | None = Field(None, ge=1, description="At most this many training images of a class.")
    test_per_class: int | None = Field(None, ge=1, description="At most this many test images of a class.")
    batch_size: int = Field(32, ge=2, le=4096, description="New images in a step.")
    crop: int = Field(0, ge=0, le=8, description="Training images are shifted by up to this many pixels.")
    flip: bool = Field(False, description="Mirror half of the training images.")
    augment: Augment = Field("auto", description="How training images are varied. 'auto' follows crop and flip.")
    class_order: Literal["natural", "shuffled"] | tuple[int, ...] = Field(
        "natural", description="'natural', 'shuffled' by the seed, or all classes by name or number, with commas."
    )
    order_seed: int | None = Field(
        None, ge=0, lt=2**32, description="Shuffles the classes, apart from the seed of the weights and batches."
    )
    disjoint_share: float = Field(
        Blur.disjoint_share, ge=0, le=1, description="In blurry tasks, the share of classes that stay in one task."
    )
    blurry_share: float = Field(
        Blur.blurry_share, ge=0, le=1, description="The share of the other classes' images that go to any task."
    )
    label_noise: float = Field(0.0, ge=0, le=1, description="The share of training images with a wrong label.")
    imbalance: float = Field(
        1.0, ge=1, le=10_000, description="The first class keeps this many times the training images of the last."
    )
    eval_every: int | None = Field(None, ge=1, le=10**9, description="Also evaluate after every so many steps.")
    eval_images: int = Field(EVAL_IMAGES, ge=1, le=10**9, description="The test images of those evaluations.")
    steps_per_task: int | None = Field(None, ge=1, le=MAX_STEPS, description="A budget of steps, in place of epochs.")
    flops_per_task: float | None = Field(
        None, ge=1, le=1e21, description="A budget of floating-point operations, such as 1e10, in place of epochs."
    )
    split: Literal["test", "validation"] = Field("test", description="The images to score on. Tune on validation.")
    tint_strength: float | None = Field(
        None, ge=0, le=1, description="On fashion-colour, the chance that a training image has its class's tint."
    )
    image_size: int | None = Field(
        None,
        ge=8,
        le=catalog.LARGEST_SIDE,
        description="The side of your own images, or of a pretrained backbone's input.",
    )
    layout: str | None = Field(
        None, max_length=200, description="What each folder level of your own images holds, such as split/class/*."
    )
    labels: str | None = Field(None, max_length=1000, description="A CSV file that gives each picture's class.")
    label_column: str | None = Field(None, max_length=200, description="The column of a table that holds the class.")
    encoding: str | None = Field(
        None, max_length=40, description="The encoding of file names and tables that are not UTF-8, such as gbk."
    )
    pixel_range: str | None = Field(
        None, max_length=60, description="The values of black and white in 16-bit or float images, such as 0,4095."
    )
    fourth_band: FourthBand | None = Field(None, description="What becomes of the fourth band of your own images.")
    fit: Fit = Field("pad", description="How a picture of another shape is made to fit. 'pad' keeps its proportions.")
    group: str = Field(
        "auto", max_length=200, description="A table's column whose values stay on one side of the split, or 'none'."
    )
    # A stored configuration that does not name its reader comes from the first. New ones are given the latest.
    reader: int = Field(
        FIRST_READER, ge=FIRST_READER, le=READER, description="The version of the rules that read your own images."
    )
    device: DeviceName = Field("auto", description="'auto' takes CUDA, then MPS, then the CPU.")
    threads: int | None = Field(None, ge=1, le=256, description="CPU threads: by default 1 for mlp and cnn, else all.")
    precision: Precision = Field("auto", description="'auto' takes bf16 for large backbones where it is the faster.")
    capture: bool = Field(True, description="On a CUDA device, replay each step as a graph.")
    own_stream: bool = Field(False, description="On a CUDA device, let this run's kernels run beside other runs'.")
    compile: bool = Field(False, description="Compile the backbone first. That takes a minute, and pays on long runs.")
    params: dict[str, Any] = Field(default_factory=dict, description="The method's own parameters.")

    @property
    def has_budget(self) -> bool:
        return bool(self.steps_per_task or self.flops_per_task)

    @property
    def seed_of_order(self) -> int:
        return self.seed if self.order_seed is None else self.order_seed

    @property
    def reading(self) -> Reading:
        """For a pretrained backbone, small images stay small: it enlarges them itself, a batch at a time."""
        reading = Reading(**{key: getattr(self, key) for key in READING_SETTINGS})
        return replace(reading, image_size=None, input_size=self.image_size) if self.pretrained else reading

    @property
    def pretrained(self) -> bool:
        return catalog.is_pretrained(self.backbone)

    @property
    def transfer(self) -> Transfer | None:
        if not self.pretrained:
            return None
        side = self.image_size or catalog.pretrained(self.backbone).side
        use = self.head or ("prompted" if self.frozen else "tuned")
        return Transfer(Weights(self.backbone, self.weights), side, use, self.tune_from)

    @property
    def pretraining(self) -> str | None:
        """What marks a result on a pretrained backbone, such as 'DINOv2-S, pretrained, frozen'."""
        return self.transfer.words if self.transfer else None


# The settings that say how a method works or where it runs. All others make up the protocol that it is put to.
METHOD_SETTINGS = frozenset({"method", "params", "buffer_size"})
TRANSFER_SETTINGS = ("frozen", "head", "tune_from", "weights")
HARDWARE_SETTINGS = frozenset({"device", "threads", "precision", "capture", "own_stream", "compile"})
WATCHING_SETTINGS = frozenset({"eval_every", "eval_images"})  # they add measurements, and change no result
# Runs of format 1 have these. A setting that came later counts towards a run's identity only where it is changed.
FIRST_SETTINGS = (
    METHOD_SETTINGS
    | {"device", "threads", "precision", "capture"}
    | {"dataset", "scenario", "tasks", "seed", "preset", "backbone", "epochs", "train_per_class", "batch_size"}
    | {"crop", "flip", "class_order", "split", "tint_strength", "image_size"}
)
