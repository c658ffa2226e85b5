"""The study's deep baselines, with TabZilla's settings."""

from functools import partial

from labconsole.learners.catalogue.networks import training_parameters
from labconsole.learners.info import BOTH_TASKS, ModelInfo, Parameter

_network = partial(ModelInfo, network=True, family="study network")

MODELS = (
    _network(
        "tabnet",
        "labconsole.learners.deep.tabnet:TabNet",
        "TabNet: decision steps that each attend to a few features",
        parameters={
            "n_d": Parameter(24, "width of a step's deciding part", 1, 4096),
            "n_a": Parameter(24, "width of a step's attending part", 1, 4096),
            "n_steps": Parameter(5, "decision steps", 1, 64),
            "gamma": Parameter(1.5, "how freely a feature is used again; 1 forbids it", 1, 100),
            "n_shared": Parameter(3, "gated layers whose weights all steps share", 1, 16),
            "n_independent": Parameter(3, "gated layers of each step's own", 0, 16),
            "momentum": Parameter(0.015, "batch norm momentum", 1e-6, 1),
            "virtual_batch_size": Parameter(128, "rows in a ghost batch", 2),
            "lambda_sparse": Parameter(1e-3, "weight of the masks' entropy in the loss", 0),
            **training_parameters(learning_rate=0.02, weight_decay=0.0),
        },
        quick={"epochs": 2, "n_steps": 2, "n_shared": 1, "n_independent": 1},
    ),
    _network(
        "danet",
        "labconsole.learners.deep.danet:DANet",
        "DANet: deep blocks that abstract sparse groups of features",
        parameters={
            "blocks": Parameter(8, "blocks, each two abstract layers deep", 1, 64),
            "width": Parameter(64, "a block's outputs; its middle has half as many", 2, 4096),
            "groups": Parameter(5, "feature groups in an abstract layer", 1, 64),
            "dropout": Parameter(0.2, "dropout on the shortcuts", 0, 0.99),
            **training_parameters(learning_rate=0.008, weight_decay=1e-5),
        },
        quick={"epochs": 2, "blocks": 2, "width": 16},
    ),
    _network(
        "resnet",
        "labconsole.learners.deep.resnet:ResNet",
        "An MLP with residual blocks and batch norm",
        tasks=BOTH_TASKS,
        parameters={
            "blocks": Parameter(2, "residual blocks", 1, 64),
            "width": Parameter(128, "width between blocks", 1, 4096),
            "hidden": Parameter(256, "width inside a block", 1, 8192),
            "hidden_dropout": Parameter(0.25, "dropout inside a block", 0, 0.99),
            "residual_dropout": Parameter(0.1, "dropout on a block's output", 0, 0.99),
            **training_parameters(learning_rate=1e-3, weight_decay=0.01),
        },
        quick={"epochs": 2},
    ),
    _network(
        "stg",
        "labconsole.learners.deep.stg:STG",
        "An MLP behind stochastic gates that select features",
        parameters={
            "hidden_1": Parameter(60, "width of the first hidden layer", 1, 4096),
            "hidden_2": Parameter(20, "width of the second hidden layer", 1, 4096),
            "lam": Parameter(0.1, "weight of the share of open gates in the loss", 0),
            "sigma": Parameter(0.5, "deviation of the gates' noise", 1e-6, 100),
            # At TabZilla's 0.005, meant for 1,000 epochs, the stopping rule ends it untrained.
            **training_parameters(learning_rate=0.1, weight_decay=1e-3),
        },
        quick={"epochs": 2},
    ),
    _network(
        "vime",
        "labconsole.learners.deep.vime:VIME",
        "VIME: self-supervised pretraining, then a predictor kept steady under corruption",
        parameters={
            "p_m": Parameter(0.5, "chance that a cell is corrupted", 0, 1),
            "alpha": Parameter(3.0, "weight of rebuilding the row in pretraining", 0),
            "k": Parameter(5, "corruptions of each batch", 2, 100),
            "beta": Parameter(3.0, "weight of the variance across corruptions", 0),
            "pretrain_epochs": Parameter(10, "epochs of pretraining", 0, 100_000),
            "hidden": Parameter(100, "width of the predictor's hidden layers", 1, 4096),
            "depth": Parameter(5, "the predictor's hidden layers", 1, 16),
            **training_parameters(learning_rate=1e-3, weight_decay=0.01),
        },
        quick={"epochs": 2, "pretrain_epochs": 1},
    ),
)
