"""Where PyTorch work runs, and in what precision."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch


@cache
def best_device() -> str:
    """A CUDA GPU if there is one, else Apple's, else the processor."""
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@cache
def has_bfloat16(device: str) -> bool:
    """Whether the hardware computes in bfloat16 itself. Where it is emulated, it is slower."""
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def reduced_precision(device: str) -> AbstractContextManager[Any]:
    """A block whose large products run in bfloat16 where that is faster."""
    kind = "cuda" if device.startswith("cuda") else "cpu"
    return torch.autocast(kind, torch.bfloat16, enabled=has_bfloat16(device))
