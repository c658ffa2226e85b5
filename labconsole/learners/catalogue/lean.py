"""imlp-lean and its settings."""

from dataclasses import replace

from labconsole.learners.catalogue import plus
from labconsole.learners.info import BOTH_TASKS, ModelInfo, Parameter


def _like_plus(name: str, default: float) -> dict[str, Parameter]:
    return {name: replace(plus.MODELS[0].parameters[name], default=default)}


_PARAMETERS = {
    **_like_plus("hidden", 64),
    **_like_plus("depth", 2),
    "embedding": Parameter(96, "embedding units, shared out among the columns", 1, 4096),
    "epochs": Parameter(5, "passes over the first segment; later ones get fewer", 1, 10_000),
    **_like_plus("batch_size", 128),
    **_like_plus("learning_rate", 4e-3),
    **_like_plus("average", 0.97),
    **_like_plus("clusters", 1024),
    **_like_plus("spread", 0.65),
    "trees": Parameter(224, "most trees in the forest; 0 leaves the network alone", 0, 2048),
    "first_trees": Parameter(48, "trees grown on the first segment; later ones get fewer", 1, 2048),
    "tree_depth": Parameter(16, "most cuts on the way to a leaf", 1, 127),
    "keep_rows": Parameter(0, "most past rows that it keeps, in place of clusters", 0, 1_000_000),
    "autograd": Parameter(False, "run the network on torch, not compiled, even on the CPU"),
}

MODELS: tuple[ModelInfo, ...] = (
    ModelInfo(
        "imlp-lean",
        "labconsole.learners.lean.learner:IMLPLean",
        "A narrow imlp-plus, compiled, beside small trees whose leaves go on learning",
        incremental=True,
        network=True,
        family="incremental network",
        tasks=BOTH_TASKS,
        parameters=_PARAMETERS,
        quick={"epochs": 2},
        compiled=True,
    ),
)
