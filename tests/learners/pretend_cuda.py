"""A GPU that is not there. Its tensors live on the CPU, but obey CUDA's rules on mixing devices."""

from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from labconsole.learners.cuda import cuda_problem

CUDA = torch.device("cuda", 0)
_MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__"}
_TAKE_CPU_INDICES = {"__getitem__", "__setitem__"}


def on_gpu(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(_storage(tensor), "on_gpu", False)


def _storage(tensor):
    """Inside `vmap` and `grad`, a tensor is a wrapper around the one that has the storage."""
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def _tensors(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def _placed(result, gpu):
    for tensor in _tensors(result):
        _storage(tensor).on_gpu = gpu
    return result


class PretendCuda(TorchFunctionMode):
    """Marks the storage of each tensor on the GPU, so that views and `.data` follow it."""

    operations_on_gpu = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__" and on_gpu(args[0]):
            answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            if function.__self__.__name__ in answers:
                return answers[function.__self__.__name__]
        if name in ("to", "cpu", "cuda"):
            return self._move(name, args, kwargs)
        if name in ("numpy", "__array__") and on_gpu(args[0]):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        inputs = list(_tensors([args, kwargs]))
        gpu = any(map(on_gpu, inputs))
        if name in _MAY_MIX:
            return function(*args, **kwargs)
        if gpu:
            self.operations_on_gpu += 1
            self._check(name, args, kwargs, inputs)
        if kwargs.get("device") is not None and name != "_parse_to":
            gpu = torch.device(kwargs["device"]).type == "cuda"
            kwargs["device"] = "cpu"
        if gpu and kwargs.get("generator") is not None:
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        result = function(*args, **kwargs)
        return _placed(result, True) if gpu else result

    def _move(self, name, args, kwargs):
        tensor, *rest = args
        device, dtype = torch.device(name if name != "to" else "cpu"), None
        if name == "to":
            copy = kwargs.pop("copy", False)
            device, dtype, *_ = torch._C._nn._parse_to(*rest, **kwargs)
            if rest and isinstance(rest[0], Tensor):
                device = CUDA if on_gpu(rest[0]) else device
        gpu = on_gpu(tensor) if device is None else device.type == "cuda"
        copy = gpu != on_gpu(tensor) or (name == "to" and copy)
        return _placed(tensor.to(dtype or tensor.dtype, copy=copy), gpu)

    def _check(self, name, args, kwargs, inputs):
        in_place = (name.endswith("_") and not name.endswith("__")) or name.startswith("__i")
        written = args[0] if in_place or name in _TAKE_CPU_INDICES else kwargs.get("out")
        if name in _TAKE_CPU_INDICES:
            inputs = list(_tensors([args[0], args[2:]]))
        # CUDA takes a CPU tensor with no dimensions as a number, but never writes to one.
        strays = [tensor for tensor in inputs if tensor.dim() and not on_gpu(tensor)]
        if strays or not all(map(on_gpu, _tensors(written))):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")


@contextmanager
def pretend_cuda(monkeypatch, capability=(8, 6)):
    real_autocast, real_fork = torch.autocast, torch.random.fork_rng
    answers = {
        "is_available": True,
        "is_current_stream_capturing": False,
        "get_device_capability": capability,
        "get_device_name": "Pretend GPU",
        "manual_seed": None,
        "synchronize": None,
        "_lazy_init": None,
        "device": nullcontext(),
    }
    with monkeypatch.context() as patch:
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        patch.setattr(torch.random, "fork_rng", lambda devices: real_fork(devices=[]))
        patch.setattr(torch, "autocast", lambda _, *a, **k: real_autocast("cpu", *a, **k))
        cuda_problem.cache_clear()
        try:
            with PretendCuda() as mode:
                yield mode
        finally:
            cuda_problem.cache_clear()
