"""These functions store a fitted scikit-learn estimator through skops, which uses no pickle."""

import sys
from importlib.util import find_spec
from typing import Any

import numpy as np

from labconsole.errors import LabError
from labconsole.learners.base import State
from labconsole.libraries import require

# A fit makes objects of these packages that the unfitted estimator does not hold.
_PACKAGES = {"sklearn", "numpy", "scipy", "pandas", "collections"}


def is_available() -> bool:
    return find_spec("skops") is not None


def dump(estimator: Any, unfitted: Any) -> State | None:
    """Return None unless it can be loaded again, as one that holds a lambda cannot."""
    try:
        from skops import io

        state = {"estimator": np.frombuffer(io.dumps(estimator), np.uint8)}
        load(state, unfitted)
    except Exception:  # The estimator's own code may raise anything.
        return None
    return state


def load(state: State, unfitted: Any) -> Any:
    """The file may name what the user's own code builds, and loaded classes of those packages."""
    require("skops", "It")
    from skops import io

    data = state["estimator"].tobytes()
    built = io.get_untrusted_types(data=io.dumps(unfitted))
    packages = _PACKAGES | {name.partition(".")[0] for name in built} - {"builtins"}
    named = io.get_untrusted_types(data=data)
    for name in set(named) - set(built):
        module, _, attribute = name.rpartition(".")
        is_class = isinstance(getattr(sys.modules.get(module), attribute, None), type)
        if not (is_class and module.partition(".")[0] in packages):
            raise LabError(f"It holds {name}, which is no part of the estimator as it is now.")
    return io.loads(data, trusted=named)
