"""Whether PyTorch can use a GPU here and, if not, why and what to install."""

import ctypes
import logging
import re
import sys
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

from labconsole.libraries import missing

_WHEELS = "https://download.pytorch.org/whl"
_DRIVER_SIGNS = ("/dev/nvidiactl", "/proc/driver/nvidia")
_WSL_GPU = "/dev/dxg"
_OLDEST_FOR_CUDA_12 = (5, 0)
_NEWEST_FOR_CUDA_12_6 = (9, 0)

_log = logging.getLogger(__name__)


class CudaProblem(NamedTuple):
    cause: str
    fix: str
    has_gpu: bool = True  # without one, running on the CPU is no surprise

    def __str__(self) -> str:
        return f"{self.cause}. {self.fix}."


_NO_DEVICE = CudaProblem(
    "PyTorch finds no CUDA device here",
    "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES",
    has_gpu=False,
)


@cache
def cuda_problem() -> CudaProblem | None:
    """Say why the GPU cannot be used, or return None if a tiny operation works on it.

    `torch.cuda.is_available()` is not enough: it is true for a card that the build has no code for.
    """
    if "torch" not in sys.modules and not _could_have_gpu():
        return _NO_DEVICE  # torch takes seconds to import, and the first run may not need it
    if missing("torch", "A GPU"):
        return CudaProblem("PyTorch is not installed", "Run `pip install torch`", has_gpu=False)
    import torch

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if not torch.cuda.is_available():
            return _why_unavailable(" ".join(str(warning.message) for warning in caught))
        try:
            ones = torch.ones(2, 2, device="cuda")
            total = (ones @ ones).sum().item()
        except Exception as error:
            _log.debug("The first operation on the GPU failed", exc_info=True)
            return _why_failed(str(error).strip().partition("\n")[0].rstrip("."))
    return None if total == 8 else _why_failed("it gave a wrong answer")


def _install(build: str) -> str:
    return f"`pip install --force-reinstall torch --index-url {_WHEELS}/{build}`"


def _has_driver() -> bool:
    """WSL shows a GPU of any make as /dev/dxg, and adds CUDA's library only for NVIDIA's."""
    native = any(Path(sign).exists() for sign in _DRIVER_SIGNS)
    return native or (Path(_WSL_GPU).exists() and _has_cuda_library())


def _has_cuda_library() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _could_have_gpu() -> bool:
    """CUDA needs the driver's library wherever it runs, and torch's ROCm build needs /dev/kfd."""
    return _has_cuda_library() or _has_driver() or Path("/dev/kfd").exists()


def _why_unavailable(warned: str) -> CudaProblem:
    import torch

    built = torch.version.cuda
    if old := re.search(r"too old \(found version (\d+)\)", warned):
        major, minor = divmod(int(old[1]) // 10, 100)
        cause = f"torch is built for CUDA {built}, and the NVIDIA driver has CUDA {major}.{minor}"
        if major < 12:
            return CudaProblem(cause, "Update the driver")
        return CudaProblem(cause, f"Update the driver, or run {_install('cu126')}")
    if not built and _has_driver():
        return CudaProblem(
            "This build of torch is for the CPU only", f"To use the GPU, run {_install('cu126')}"
        )
    if warned and _has_driver():
        return CudaProblem(
            f"CUDA cannot start ({warned.partition(' (Triggered')[0].splitlines()[0]})",
            "Check that `nvidia-smi` works; after a driver update, reboot",
        )
    return _NO_DEVICE


def _why_failed(message: str) -> CudaProblem:
    import torch

    try:
        name, capability = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
        built = [
            int(code) for code in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
        ]
    except Exception:  # CUDA did not even start
        name, capability, built = "GPU", (0, 0), []
    # Code for one capability also runs on the later ones of the same major number.
    if built and not any(c // 10 == capability[0] and c % 10 <= capability[1] for c in built):
        cause = (
            f"This build of torch (sm_{min(built)} to sm_{max(built)}) has no code for the {name} "
            f"(sm_{capability[0]}{capability[1]})"
        )
        if capability < _OLDEST_FOR_CUDA_12:
            return CudaProblem(cause, "No torch that labconsole supports has any")
        older = capability <= _NEWEST_FOR_CUDA_12_6
        return CudaProblem(cause, f"Run {_install('cu126' if older else 'cu130')}")
    return CudaProblem(
        f"A first operation on the {name} failed ({message})",
        "Check with `nvidia-smi` that the GPU works and has free memory",
    )
