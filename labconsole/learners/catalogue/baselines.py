"""The study's baselines with TabZilla's settings, and two cheaper ways to use LightGBM."""

from dataclasses import replace
from functools import partial

from labconsole.learners.info import BOTH_TASKS, ModelInfo, Parameter

_BOOSTING = {
    "rounds": Parameter(500, "most boosting rounds in one fit", low=1),
    "patience": Parameter(
        10, "rounds without a lower validation loss before stopping; 0 never stops", low=0
    ),
    "learning_rate": Parameter(0.08, "shrinks each tree", low=1e-6, high=1),
    "class_weight": Parameter(
        "none", "balanced gives each class the same total weight", choices=("none", "balanced")
    ),
}
_LIGHTGBM = {
    **_BOOSTING,
    "num_leaves": Parameter(512, "most leaves in a tree", low=2, high=131072),
    "lambda_l1": Parameter(1e-3, "L1 penalty on leaf values", low=0),
    "lambda_l2": Parameter(1e-3, "L2 penalty on leaf values", low=0),
    "min_data_in_leaf": Parameter(20, "fewest rows in a leaf", low=1),
}
_LEAN = {"num_leaves": 31, "learning_rate": 0.15, "patience": 5}

_booster = partial(ModelInfo, family="booster", tasks=BOTH_TASKS, quick={"rounds": 5})
_classic = partial(ModelInfo, family="classic", tasks=BOTH_TASKS)

MODELS = (
    _booster(
        "lightgbm",
        "labconsole.learners.boosting.lightgbm:LightGBM",
        "LightGBM: boosted trees, grown leaf by leaf",
        parameters=_LIGHTGBM,
    ),
    _booster(
        "xgboost",
        "labconsole.learners.boosting.xgboost:XGBoost",
        "XGBoost: boosted trees, grown level by level",
        package="xgboost",
        parameters={
            **_BOOSTING,
            "max_depth": Parameter(5, "depth of a tree", low=1, high=64),
            "reg_alpha": Parameter(1e-4, "L1 penalty on leaf values", low=0),
            "reg_lambda": Parameter(1e-4, "L2 penalty on leaf values", low=0),
        },
    ),
    _booster(
        "catboost",
        "labconsole.learners.boosting.catboost:CatBoost",
        "CatBoost: boosted symmetric trees",
        package="catboost",
        parameters={
            **_BOOSTING,
            "max_depth": Parameter(5, "depth of a tree", low=1, high=16),
            "l2_leaf_reg": Parameter(5.0, "L2 penalty on leaf values", low=0),
        },
    ),
    _classic(
        "knn",
        "labconsole.learners.classic.neighbours:NearestNeighbours",
        "The vote, or the mean, of the nearest training rows",
        parameters={
            "n_neighbors": Parameter(9, "rows that vote", low=1),
            "algorithm": Parameter(
                "kd_tree", "how they are found", choices=("kd_tree", "ball_tree", "brute", "auto")
            ),
            "leaf_size": Parameter(30, "rows in a leaf of the search tree", low=1),
            "weights": Parameter("uniform", "weight of a vote", choices=("uniform", "distance")),
        },
    ),
    _classic(
        "svm",
        "labconsole.learners.classic.svm:SupportVectors",
        "Support vector machine, with cross-validated probabilities for classes",
        parameters={
            "C": Parameter(1.0, "cost of a row inside the margin", low=1e-9),
            "kernel": Parameter("rbf", "kernel", choices=("rbf", "linear", "poly", "sigmoid")),
            "gamma": Parameter(0.0, "kernel width; 0 is 1 / (features x variance)", low=0),
            "folds": Parameter(5, "folds that calibrate the classes' probabilities", low=2),
        },
    ),
    _classic(
        "decision-tree",
        "labconsole.learners.classic.trees:DecisionTree",
        "One shallow decision tree",
        parameters={
            "max_depth": Parameter(5, "depth of the tree; 0 is unlimited", low=0),
            "min_samples_leaf": Parameter(1, "fewest rows in a leaf", low=1),
        },
    ),
    _classic(
        "random-forest",
        "labconsole.learners.classic.trees:RandomForest",
        "The mean of shallow trees on bootstrap samples",
        parameters={
            "n_estimators": Parameter(50, "trees", low=1),
            "max_depth": Parameter(5, "depth of a tree; 0 is unlimited", low=0),
            "min_samples_leaf": Parameter(1, "fewest rows in a leaf", low=1),
        },
        quick={"n_estimators": 5},
    ),
    _classic(
        "linear",
        "labconsole.learners.classic.linear:Linear",
        "Logistic regression, or ridge regression for numbers",
        parameters={
            "C": Parameter(1.0, "inverse of the L2 penalty", low=1e-9),
            "max_iter": Parameter(100, "most L-BFGS iterations, for classes", low=1),
        },
    ),
    _booster(
        "lightgbm-lean",
        "labconsole.learners.boosting.lightgbm:LightGBM",
        "LightGBM with small trees and large steps, for --retrain growth:0.3",
        parameters={
            name: replace(parameter, default=_LEAN.get(name, parameter.default))
            for name, parameter in _LIGHTGBM.items()
        },
    ),
    _booster(
        "lightgbm-warm",
        "labconsole.learners.boosting.lightgbm_warm:WarmLightGBM",
        "LightGBM that goes on boosting from the last segment's trees",
        incremental=True,
        parameters={
            **_LIGHTGBM,
            "max_delta_step": Parameter(
                4.0, "largest leaf value before shrinking; 0 is unlimited", low=0
            ),
        },
    ),
)
