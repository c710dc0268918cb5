"""Choosing the hardware, its precision and its threads."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch

from ccl.errors import UserError
from ccl.networks.catalog import is_large
from ccl.training.fair_lock import FairLock

_MPS = FairLock()  # two threads on it at once can crash the process: pytorch/pytorch#197805


def available() -> list[str]:
    """The kinds of device on this machine, best first."""
    found: dict[str, bool] = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [*(name for name, present in found.items() if present), "cpu"]


def pick(name: str, gpu: int = 0, backbone: str | None = None) -> torch.device:
    """For a small `backbone`, "auto" passes over Apple's GPU, on which runs cannot train side by side."""
    kind = available()[0] if name == "auto" else name
    if name == "auto" and kind == "mps" and backbone and not is_large(backbone):
        kind = "cpu"
    if kind not in available():
        raise UserError(f"This machine has no '{kind}' device that PyTorch can use. Use --device auto or cpu.")
    return torch.device(kind, gpu) if kind == "cuda" else torch.device(kind)


def for_viewing(name: str, backbone: str) -> torch.device:
    """Where to question a run's networks. Any thread may do that, which rules out Apple's GPU."""
    return pick("cuda" if name != "cpu" and is_large(backbone) and "cuda" in available() else "cpu")


def uses_bf16(precision: str, backbone: str, device: torch.device) -> bool:
    """Small networks gain little from bf16."""
    if precision in ("fp32", "bf16"):
        return precision == "bf16"
    if not is_large(backbone):
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and _cpu_is_quick_in_bf16()


def _cpu_is_quick_in_bf16() -> bool:
    """With AVX-512 alone, bf16 takes half of fp32's time on AMD, but up to twice that time on Intel."""
    has = torch.cpu.get_capabilities()
    return bool(has.get("amx_bf16") or (has.get("avx512_bf16") and has.get("sse4a")))  # only AMD has SSE4a


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads(backbone: str) -> int:
    """Small networks run no faster on two threads, so they leave the other cores to other runs."""
    return cores() if is_large(backbone) else 1


@contextmanager
def using(device: torch.device, threads: int) -> Iterator[None]:
    """Set the calling thread up for a repeatable run."""
    before = torch.get_num_threads()  # also settles this thread's own count, which is otherwise set lazily
    torch.set_num_threads(threads)
    _keep_freed_memory()
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.deterministic = True
    try:
        with _MPS.held() if device.type == "mps" else nullcontext():
            yield
    finally:
        torch.set_num_threads(before)


def released() -> AbstractContextManager[None]:
    """Within `using`, a stretch that leaves the device alone. A thread that waits for it gets its turn."""
    return _MPS.released()


@cache
def _keep_freed_memory() -> None:
    """By default glibc returns every step's activations to the system, and faults them in again in the next."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 512 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else f"CPU ({platform.machine()})"
