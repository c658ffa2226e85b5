"""Draws pictures in a second process, while the first computes a large report's tables."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from labconsole.analysis.figures.canvas import Picture
from labconsole.analysis.figures.rendering import Rendered, render


@contextmanager
def drawing_ahead(pictures: Sequence[Picture]) -> Iterator[Callable[[], dict[Picture, Rendered]]]:
    """Gives a function that waits for the drawings.

    It returns none if the process fails. The caller then draws them itself, and meets the cause.
    """
    with ExitStack() as stack:
        process = None
        try:
            if pictures:
                given, drawn = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
                pickle.dump(list(pictures), given)
                given.seek(0)
                search_path = [*filter(None, sys.path), str(Path(__file__).parents[3])]
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=given,
                    stdout=drawn,
                    stderr=subprocess.DEVNULL,
                    env={
                        **os.environ,
                        "OPENBLAS_NUM_THREADS": "1",
                        "PYTHONPATH": os.pathsep.join(search_path),
                    },
                )
                stack.callback(process.wait)
                stack.callback(process.terminate)
        except OSError:
            pass

        def wait() -> dict[Picture, Rendered]:
            if process is None or process.wait():
                return {}
            drawn.seek(0)
            return dict(zip(pictures, pickle.load(drawn), strict=True))

        yield wait


if __name__ == "__main__":
    pickle.dump([render(picture) for picture in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
