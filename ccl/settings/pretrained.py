"""The settings of a pretrained backbone: which way a method uses it, and what follows from that."""

from typing import Any

from ccl.errors import UserError
from ccl.methods.base import Method
from ccl.networks import catalog
from ccl.networks.transfer import USES, Use
from ccl.networks.weights import RANDOM
from ccl.paths import expanded
from ccl.settings.fields import Settings, with_role

FLAGS: dict[Use, str] = {
    "linear": "--set frozen=true --set head=linear",
    "mlp": "--set frozen=true --set head=mlp",
    "prompted": "--set frozen=true, and no head",
    "tuned": "--set frozen=false",
}
SMALLEST_SIDE = 32


def resolve(given: Settings, method: type[Method]) -> dict[str, Any]:
    """The values that a run on this backbone stores. No file is opened, and nothing is downloaded."""
    if not catalog.is_pretrained(given.backbone):
        if not method.from_scratch:
            raise UserError(f"{method.title} needs a pretrained backbone, such as --backbone dinov2-small.")
        for key in with_role("transfer"):
            if getattr(given, key) is not None:
                raise UserError(f"{key} applies to a pretrained backbone, such as --backbone resnet18-imagenet.")
        return {}
    about, use = catalog.pretrained(given.backbone), _use(given, method)
    if use == "prompted" and not about.patch:
        raise UserError(f"{method.title} needs a vision transformer, such as --backbone dinov2-small.")
    if (given.tune_from or 1) > max(about.stages, 1):
        raise UserError(f"tune_from cannot be {given.tune_from}: {about.title} has {max(about.stages, 1)} stages.")
    if (side := given.image_size or about.side) < SMALLEST_SIDE:
        raise UserError(f"image_size cannot be {side}. A pretrained backbone takes at least {SMALLEST_SIDE} pixels.")
    weights = given.weights
    is_int8 = about.int8 and use in ("linear", "mlp") and "precision" not in given.model_fields_set
    return {
        "precision": "int8" if is_int8 else given.precision,
        "frozen": use != "tuned",
        "head": use if use in ("linear", "mlp") else None,
        "tune_from": (given.tune_from or 1) if use == "tuned" else None,
        "image_size": about.fitted_side(side),
        "weights": weights if weights in (None, RANDOM) else str(expanded(str(weights)).absolute()),
    }


def _use(given: Settings, method: type[Method]) -> Use:
    """The first of the method's ways that the settings allow."""
    tuned = given.frozen is False or given.tune_from is not None
    if tuned and (given.frozen or given.head):
        raise UserError("A backbone is either frozen (frozen=true, head) or fine-tuned (frozen=false, tune_from).")
    allowed: list[Use] = [given.head] if given.head else [use for use in USES if not (given.frozen and use == "tuned")]
    for use in method.transfers:
        if use in (["tuned"] if tuned else allowed):
            return use
    remedies = ", or ".join(FLAGS[use] for use in method.transfers) or "a backbone that is not pretrained"
    reason = method.transfer_limitation or "it does not say that it can"
    raise UserError(f"{method.title} cannot use a pretrained backbone in this way: {reason}. Use {remedies}.")


def check(settings: Settings) -> None:
    if settings.head and (settings.crop or settings.flip or settings.augment == "strong"):
        raise UserError(
            "A frozen backbone's features are computed once, so its images cannot be augmented. "
            "Leave crop, flip and augment out, or fine-tune with --set frozen=false."
        )
