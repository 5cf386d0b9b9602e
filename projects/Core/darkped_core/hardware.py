"""Settings that make this machine fast."""

import ctypes
import os
import platform
from functools import cache

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def default_device() -> torch.device:
    """Return the GPU if there is one, else the CPU."""
    return torch.device('cuda' if torch.cuda.is_available() else 'cpu')


@cache
def _has_bf16(device_type: str) -> bool:
    if device_type == 'cuda':
        return torch.cuda.get_device_capability()[0] >= 8
    # Emulated bf16 is slower than fp32, so only the instructions themselves count.
    native = getattr(torch.cpu, '_is_avx512_bf16_supported', None)
    allowed = torch.backends.cpu.get_cpu_capability() == 'AVX512'
    return device_type == 'cpu' and allowed and native is not None and native()


def may_round() -> bool:
    """Tell whether networks may use fewer than 32 bits; ``DARKPED_PRECISION=fp32`` forbids it."""
    return os.environ.get('DARKPED_PRECISION') != 'fp32' and not torch.jit.is_tracing()


def fast_precision(device: torch.device) -> torch.autocast:
    """Return a context that computes in bf16 where the hardware has it, if networks ``may_round``.

    An enclosing autocast (``--amp``) stays in force.
    """
    if device.type == 'cuda' and torch.is_autocast_enabled():
        return torch.autocast('cuda')
    enabled = may_round() and _has_bf16(device.type)
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def working_dtype(device: torch.device) -> torch.dtype:
    """Return the type that the autocast in force gives to matrix products."""
    if torch.jit.is_tracing():
        return torch.float32
    probe = torch.empty(0, 0, device=device)
    return (probe @ probe).dtype


def full_precision(device: torch.device) -> torch.autocast:
    """Return a context without autocast: bf16 would round a position at 35 m to 25 cm."""
    return torch.autocast(device.type, enabled=False)


def keep_freed_memory() -> None:
    """Stop glibc from returning freed tensors to the kernel, only to fault them in again.

    It changes the whole process, so the commands call it and the library does not.
    """
    if platform.libc_ver()[0] == 'glibc':
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        mallopt(_M_MMAP_THRESHOLD, 1 << 30)
