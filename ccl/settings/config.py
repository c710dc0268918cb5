"""A run's complete settings. Stored ones are read without PyTorch, so what needs it is imported where it is used."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ccl.settings.fields import Settings, as_text, marked
from ccl.shell import command_line

if TYPE_CHECKING:
    from ccl.methods.base import Method

# What may be said of the images that a run goes on with. All else is its parent's.
LEARN_SETTINGS = (
    "layout",
    "labels",
    "label_column",
    "encoding",
    "group",
    "train_per_class",
    "epochs",
    "device",
    "threads",
)

NETWORKS = {
    "working": "Working model",
    "shape": "Shape learner",
    "semantic": "Semantic memory",
    "outline": "Outline memory",
    "vote": "Both memories",
}
RGB_NETWORKS = {"shape": "RGB twin", "outline": "RGB twin's memory"}  # in the control, which sees no shape view


class RunConfig(Settings):
    """A run's settings, resolved from the defaults, then the preset, then the keywords given here.

    A method's parameters may be given in `params`, or as keywords of their own. Those that are not come from
    `ccl tune`, if it has seen these images: `tuned=False` turns that off, and `tuned=True` insists on it.
    """

    def __init__(self, **asked: Any) -> None:
        from ccl.settings.resolve import resolve

        super().__init__(**dict(resolve(asked)))

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> "RunConfig":
        """A configuration as it was saved. Today's presets and files play no part."""
        return cls.model_construct(**dict(Settings.model_validate(values)))

    @property
    def method_type(self) -> "type[Method]":
        """The method's class or, for a plug-in that is not loaded, a stand-in that can describe but not train."""
        from ccl.methods import METHODS
        from ccl.methods.registry import stand_in

        return METHODS.get(self.method) or stand_in(self.method, self.buffer_size > 0)

    def flat(self) -> dict[str, Any]:
        """Settings and parameters side by side, as keywords."""
        return {**self.model_dump(exclude={"params"}), **self.params}

    @property
    def is_rgb_control(self) -> bool:
        return self.params.get("shape_filter") == "rgb"

    def network_title(self, network: str) -> str:
        titles = NETWORKS | (RGB_NETWORKS if self.is_rgb_control else {})
        return titles.get(network, f"{network.capitalize()} model")

    def usual_switches(self) -> set[str]:
        """The method's switches and choices that are as it declares them, and so go without saying."""
        defaults = {key: field.default for key, field in self.method_type.parameters_type.model_fields.items()}
        return {k for k, value in self.params.items() if isinstance(value, bool | str) and value == defaults.get(k)}

    def plugin_files(self) -> list[str]:
        """What to give --plugin for its method and its shape filter."""
        from ccl.methods import METHODS, plugins

        method = None if self.method in METHODS.built_in else plugins.file_of(self.method)
        return list(dict.fromkeys(filter(None, (method, plugins.file_of_filter(self.params.get("shape_filter"))))))

    def command(self, for_sh: bool = False) -> str:
        """The shell command that repeats this run, whatever the presets become."""
        if self.parent:
            changed = self.model_dump(include=set(LEARN_SETTINGS), exclude_defaults=True)
            assigned = [word for key, value in changed.items() for word in ("--set", f"{key}={as_text(value)}")]
            return command_line(["ccl", "learn", self.parent, self.dataset, *assigned], for_sh)
        words, values = ["ccl", "train"], self.flat()
        stated = {*marked("filled", True), *self.model_dump(exclude_defaults=True), *self.params}
        stated |= {"precision"} if self.head else set()  # its default depends on the backbone
        words += [word for file in self.plugin_files() for word in ("--plugin", file)]
        for key in dict.fromkeys(["dataset", *marked("option", True), *values]):
            if key not in stated:
                continue
            value = values[key]
            if key in marked("option", True) and value is not None:
                words += [f"--{key.replace('_', '-')}", as_text(value)]
            elif value is not None or key == "train_per_class":
                words += ["--set", f"{key}={as_text(value)}"]
        return command_line(words, for_sh)
