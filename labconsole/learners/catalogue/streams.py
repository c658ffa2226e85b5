"""The usual rivals on a stream: three trivial baselines, and two of River's at its defaults."""

from functools import partial

from labconsole.learners.info import BOTH_TASKS, ModelInfo, Parameter

_baseline = partial(ModelInfo, family="baseline", incremental=True, trivial=True)
_river = partial(ModelInfo, family="online tree", incremental=True, extra="river", savable=False)


def _tree(grace_period: int, delta: float) -> dict[str, Parameter]:
    return {
        "grace_period": Parameter(grace_period, "rows a leaf sees between tries to split", low=1),
        "delta": Parameter(delta, "allowed chance of a wrong split", low=1e-30, high=0.5),
        "tau": Parameter(0.05, "splits this close count as a tie", low=0, high=1),
        "max_depth": Parameter(0, "depth of a tree; 0 is unlimited", low=0),
        "leaf_prediction": Parameter(
            "nba",
            "majority class, naive Bayes, or the better; for numbers, mean, linear or the better",
            choices=("mc", "nb", "nba"),
        ),
    }


MODELS = (
    _baseline(
        "majority",
        "labconsole.learners.classic.trivial:Majority",
        "The commonest class so far",
    ),
    _baseline(
        "mean",
        "labconsole.learners.classic.trivial:Mean",
        "The mean of the targets so far",
        tasks=("regression",),
    ),
    _baseline(
        "last-label",
        "labconsole.learners.classic.trivial:LastLabel",
        "The class or the number of the last row learnt",
        tasks=BOTH_TASKS,
    ),
    _river(
        "hoeffding-tree",
        "labconsole.learners.adapters.river:HoeffdingTree",
        "River's Hoeffding tree, which grows as rows arrive",
        parameters=_tree(grace_period=200, delta=1e-7),
        tasks=BOTH_TASKS,
    ),
    _river(
        "adaptive-forest",
        "labconsole.learners.adapters.river:AdaptiveForest",
        "River's adaptive random forest, which replaces trees that drift",
        parameters={
            "n_models": Parameter(10, "trees", low=1),
            "lambda_value": Parameter(6, "mean weight of a row in a tree", low=1, high=100),
            **_tree(grace_period=50, delta=0.01),
        },
        quick={"n_models": 3},
        tasks=BOTH_TASKS,
    ),
)
