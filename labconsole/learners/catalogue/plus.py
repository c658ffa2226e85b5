"""imlp-plus and its settings. Its parts can be switched off, for an ablation."""

from labconsole.learners.info import BOTH_TASKS, ModelInfo, Parameter

_PARAMETERS = {
    "hidden": Parameter(160, "width of each hidden layer", 2, 4096),
    "depth": Parameter(2, "hidden layers", 1, 16),
    "bins": Parameter(24, "pieces in each column's embedding; 0 leaves the scaled value", 0, 128),
    "epochs": Parameter(
        6, "passes over a segment; twice as many if it brings a new class", 1, 10_000
    ),
    "batch_size": Parameter(128, "real rows in a batch, and as many synthetic ones", 1, 65_536),
    "learning_rate": Parameter(4e-3, "the optimiser's step size", 1e-8, 1),
    "optimiser": Parameter("soap", "soap is Adam in a rotated basis", choices=("soap", "adam")),
    "average": Parameter(0.985, "decay of the weights' moving average, which predicts", 0, 0.9999),
    "restart": Parameter(True, "restart that average at a segment unlike the memory"),
    "shrink": Parameter(0.7, "share of the way back to the first weights at a new class", 0, 1),
    "clusters": Parameter(1024, "most clusters in the memory; 0 turns rehearsal off", 0, 8192),
    "spread": Parameter(0.8, "synthetic rows' deviation, as a share of their cluster's", 0, 10),
    "remember_first": Parameter(True, "cluster a segment unlike the memory before learning it"),
    "correlate": Parameter(True, "give synthetic rows the correlations of real ones"),
    "distil": Parameter(0.5, "the earlier model's share in a synthetic row's label", 0, 1),
    "stream_shares": Parameter(True, "learn the whole stream's class shares, not a batch's"),
    "calibrate": Parameter(True, "soften probabilities that proved too sure on new segments"),
}

MODELS: tuple[ModelInfo, ...] = (
    ModelInfo(
        "imlp-plus",
        "labconsole.learners.plus.learner:IMLPPlus",
        "An MLP that rehearses synthetic rows, drawn from clusters of the earlier ones",
        incremental=True,
        network=True,
        family="incremental network",
        tasks=BOTH_TASKS,
        parameters=_PARAMETERS,
        quick={"epochs": 2},
    ),
)
