"""The usual rivals on a stream: three trivial baselines, and two of River's at its defaults."""

from labconsole.learners.info import BOTH_TASKS, ModelInfo, Parameter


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
    ModelInfo(
        "majority",
        "labconsole.learners.classic.trivial:Majority",
        "The commonest class so far",
        incremental=True,
        trivial=True,
    ),
    ModelInfo(
        "mean",
        "labconsole.learners.classic.trivial:Mean",
        "The mean of the targets so far",
        tasks=("regression",),
        incremental=True,
        trivial=True,
    ),
    ModelInfo(
        "last-label",
        "labconsole.learners.classic.trivial:LastLabel",
        "The class or the number of the last row learnt",
        tasks=BOTH_TASKS,
        incremental=True,
        trivial=True,
    ),
    ModelInfo(
        "hoeffding-tree",
        "labconsole.learners.adapters.river:HoeffdingTree",
        "River's Hoeffding tree, which grows as rows arrive",
        incremental=True,
        parameters=_tree(grace_period=200, delta=1e-7),
        tasks=BOTH_TASKS,
        extra="river",
        savable=False,
    ),
    ModelInfo(
        "adaptive-forest",
        "labconsole.learners.adapters.river:AdaptiveForest",
        "River's adaptive random forest, which replaces trees that drift",
        incremental=True,
        parameters={
            "n_models": Parameter(10, "trees", low=1),
            "lambda_value": Parameter(6, "mean weight of a row in a tree", low=1, high=100),
            **_tree(grace_period=50, delta=0.01),
        },
        quick={"n_models": 3},
        tasks=BOTH_TASKS,
        extra="river",
        savable=False,
    ),
)
