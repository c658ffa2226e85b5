"""The networks that the study names and never ran, and two that came after it."""

from functools import partial

from labconsole.learners.catalogue.networks import training_parameters
from labconsole.learners.info import BOTH_TASKS, ModelInfo, Parameter

_HOME = "labconsole.learners.deep"
_network = partial(ModelInfo, network=True, tasks=BOTH_TASKS, family="modern network")

_TOKENS = {
    "width": Parameter(32, "width of a column's token", 2, 1024),
    "wide_from": Parameter(50, "columns from which width is at most 8 and batch_size 64", 1),
}
_BATCH_OF_256 = {"batch_size": Parameter(256, "rows in a batch", 2, 1_000_000)}

MODELS = (
    _network(
        "ft-transformer",
        f"{_HOME}.ft_transformer:FTTransformer",
        "FT-Transformer: a token for each column, and attention among them",
        parameters={
            "blocks": Parameter(3, "transformer blocks", 1, 32),
            "heads": Parameter(8, "attention heads", 1, 64),
            "head_width": Parameter(24, "a token is this many times heads wide", 2, 256),
            "attention_dropout": Parameter(0.2, "dropout on the attention weights", 0, 0.99),
            "dropout": Parameter(0.1, "dropout inside the feed-forward layers", 0, 0.99),
            **training_parameters(learning_rate=1e-3, weight_decay=0.01),
        },
        quick={"epochs": 2, "blocks": 1, "heads": 2, "head_width": 4},
        extra="networks",
        package="rtdl_revisiting_models",
    ),
    _network(
        "saint",
        f"{_HOME}.saint:SAINT",
        "SAINT: attention among columns, then among rows; keeps a batch of raw rows",
        parameters={
            "stages": Parameter(1, "pairs of a block among columns and one among rows", 1, 32),
            "heads": Parameter(4, "attention heads", 1, 64),
            **_TOKENS,
            "dropout": Parameter(0.8, "dropout inside the feed-forward layers", 0, 0.99),
            **training_parameters(learning_rate=1e-4, weight_decay=0.01),
        },
        quick={"epochs": 2, "stages": 1, "heads": 1, "width": 4},
    ),
    _network(
        "tabtransformer",
        f"{_HOME}.tabtransformer:TabTransformer",
        "TabTransformer: attention among the categorical columns, then an MLP",
        parameters={
            "blocks": Parameter(6, "transformer blocks", 1, 32),
            "heads": Parameter(8, "attention heads", 1, 64),
            **_TOKENS,
            "dropout": Parameter(0.3, "dropout on attention and in feed-forward layers", 0, 0.99),
            **training_parameters(learning_rate=1e-4, weight_decay=1e-3),
        },
        quick={"epochs": 2, "blocks": 1, "heads": 2, "width": 4},
    ),
    _network(
        "node",
        f"{_HOME}.node:NODE",
        "NODE: densely connected layers of soft oblivious decision trees",
        parameters={
            "layers": Parameter(2, "layers of trees", 1, 16),
            "trees": Parameter(1024, "trees in all, shared equally among the layers", 1, 16_384),
            "depth": Parameter(6, "splits in a tree", 1, 10),
            **training_parameters(learning_rate=1e-3, weight_decay=0.0),
        },
        quick={"epochs": 2, "layers": 2, "trees": 8, "depth": 2},
    ),
    _network(
        "tabm",
        f"{_HOME}.tabm:TabM",
        "TabM: an ensemble of MLPs that share most of their weights",
        parameters={
            "members": Parameter(32, "MLPs in the ensemble", 1, 256),
            "blocks": Parameter(2, "hidden layers", 1, 16),
            "width": Parameter(512, "width of a hidden layer", 1, 8192),
            "embedding": Parameter(16, "width of a number's embedding; 0 for none", 0, 256),
            "dropout": Parameter(0.1, "dropout after each hidden layer", 0, 0.99),
            **training_parameters(learning_rate=2e-3, weight_decay=3e-4),
            **_BATCH_OF_256,
        },
        quick={"epochs": 2, "members": 2, "blocks": 1, "width": 16, "embedding": 2},
        extra="networks",
        package="tabm",
    ),
    _network(
        "realmlp",
        f"{_HOME}.realmlp:RealMLP",
        "RealMLP: an MLP with embeddings, scaling and schedules tuned across datasets",
        parameters={
            "depth": Parameter(3, "hidden layers", 1, 16),
            "width": Parameter(256, "width of a hidden layer", 1, 8192),
            "dropout": Parameter(0.15, "dropout until half way; it then falls to 0", 0, 0.99),
            **training_parameters(learning_rate=0.04, weight_decay=0.02),
            "learning_rate": Parameter(
                0.04, "the peak step size; 5 times it for numbers", 1e-8, 10
            ),
            **_BATCH_OF_256,
            "epochs": Parameter(256, "epochs in one fit, which the schedules span", 1, 100_000),
            "patience": Parameter(
                100_000, "epochs without a higher validation score that end a fit", 1, 100_000
            ),
        },
        quick={"epochs": 2, "depth": 1, "width": 16},
    ),
)
