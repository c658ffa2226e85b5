"""A library's idle threads spin for milliseconds by default, and a model is billed for that."""

import os

_SLEEPING = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "16"}


def stop_spinning() -> None:
    """Make the libraries that load from now on let them sleep, unless the user has chosen."""
    for name in _SLEEPING.keys() - os.environ.keys():
        os.putenv(name, _SLEEPING[name])  # Measured commands get `os.environ`, which lacks it.
