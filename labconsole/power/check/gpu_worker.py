"""This process runs `loads.GpuLoad`. Each answer is a pair: whether it worked, and a value."""

import time

from labconsole.helper_process import Parent

_SIZE = 3072  # one product takes a few milliseconds, which keeps the edges sharp


def _serve(parent: Parent) -> None:
    import torch

    if not torch.cuda.is_available():
        parent.pipe.send((False, f"torch {torch.__version__} finds no GPU that it can use"))
        return
    gpus = range(torch.cuda.device_count())
    matrices = [torch.randn(_SIZE, _SIZE, device=f"{parent.job}:{gpu}") for gpu in gpus]

    def multiply() -> None:
        for matrix in matrices:
            torch.mm(matrix, matrix)
        for gpu in gpus:
            torch.cuda.synchronize(gpu)

    multiply()
    names = ", ".join(torch.cuda.get_device_name(gpu) for gpu in gpus)
    parent.pipe.send((True, f"matrix products on {names}"))
    on = False
    while parent.connected:
        for wanted in parent.pipe.receive(0.0 if on else 0.5):
            on = wanted
            parent.pipe.send((True, time.monotonic()))
        if on:
            multiply()


def main() -> None:
    parent = Parent()
    try:
        _serve(parent)
    except Exception as error:
        parent.pipe.send((False, repr(error).partition("\\n")[0][:200]))
        raise


if __name__ == "__main__":
    main()
