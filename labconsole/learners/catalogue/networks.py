"""The networks built on the study's MLP, and the settings that every network shares."""

from dataclasses import replace

from labconsole.learners.info import BOTH_TASKS, ModelInfo, Parameter

_HOME = "labconsole.learners.nets"


def training_parameters(learning_rate: float, weight_decay: float) -> dict[str, Parameter]:
    """Return the settings that the shared training loop and its optimiser read."""
    return {
        "learning_rate": Parameter(learning_rate, "the optimiser's step size", 1e-8, 10),
        "weight_decay": Parameter(weight_decay, "the optimiser's weight decay", 0, 10),
        "batch_size": Parameter(128, "rows in a batch", 2, 1_000_000),
        "epochs": Parameter(100, "the most epochs in one fit", 1, 100_000),
        "patience": Parameter(
            10, "stop after this many epochs without a higher validation score", 1, 100_000
        ),
    }


_SHAPE = {
    "hidden": Parameter(256, "width of the last hidden layer; the others are twice it", 1, 4096),
    "depth": Parameter(2, "hidden layers", 1, 16),
}
_MEMORY = {
    "window": Parameter(
        10, "earlier segments whose mean features are kept", 1, 10_000, counts="segments"
    ),
    "attention": Parameter(True, "attend to the memory; off leaves a fine-tuned MLP"),
    "temperature": Parameter(1.0, "divides the attention scores", 1e-3, 1e6),
}
_MLP = _SHAPE | training_parameters(learning_rate=1e-3, weight_decay=1e-5)
_KEPT_ROWS = Parameter(1000, "raw rows kept from earlier segments", 1, 10_000_000)
_RESERVOIR = {"memory_rows": replace(_KEPT_ROWS, counts="rows")}
_GEM = {
    "memory_rows": _KEPT_ROWS,
    "margin": Parameter(0.0, "least multiple of each earlier gradient in a projection", 0, 100),
}
_EWC = {
    "strength": Parameter(100.0, "weight of the penalty on moving important weights", 0, 1e12),
    "decay": Parameter(0.9, "share of the importance that outlasts each segment", 0, 1),
}
_LWF = {
    "strength": Parameter(1.0, "weight of the distillation loss", 0, 1e6),
    "temperature": Parameter(2.0, "softens the distilled probabilities", 1e-3, 1e3),
}
# Their bounds and choices are the study's search space.
_REGULARISATION = {
    "use_batch_norm": Parameter(False, "batch norm before each ReLU"),
    "use_swa": Parameter(False, "average the weights over the last quarter of the epochs run"),
    "use_amp": Parameter(False, "train in mixed precision (on CUDA only)"),
    "use_weight_decay": Parameter(False, "apply weight_decay"),
    "weight_decay": Parameter(1e-3, "AdamW's weight decay, with use_weight_decay", 1e-5, 1e-1),
    "use_dropout": Parameter(False, "dropout on the input and each hidden layer"),
    "dropout_rate": Parameter(0.2, "the base rate, with use_dropout", 0, 0.8),
    "dropout_shape": Parameter(
        "funnel",
        "how the rate varies by layer, with use_dropout",
        choices=("funnel", "long_funnel", "diamond", "triangle"),
    ),
    "use_skip": Parameter(False, "join a projection of the input to the last hidden layer"),
    "skip_type": Parameter(
        "Standard",
        "how they are joined, with use_skip",
        choices=("Standard", "ShakeShake", "ShakeDrop"),
    ),
    "shakedrop_prob": Parameter(0.5, "chance that ShakeDrop mixes instead of adding", 0, 1),
    "augmentation": Parameter("None", "what is done to each batch", choices=("None", "MixUp")),
    "aug_magnitude": Parameter(0.2, "m of MixUp's Beta(m, m)", 0, 1),
    "max_grad_norm": Parameter(1.0, "clip the gradient to this norm", 0.1, 10),
}
_TUNED = _SHAPE | training_parameters(learning_rate=1e-4, weight_decay=0.0) | _REGULARISATION
# Every weight and step adds noise, so the network is small and its steps are few. `epochs` and
# `learning_rate` were chosen on training rows of pendigits, sylvine and churn.
_PRIVACY = {
    "epsilon": Parameter(3.0, "the privacy that one fit spends; less is more private", 0.2, 1000),
    "delta": Parameter(1e-5, "the guarantee's slack; keep it well under 1/rows", 1e-12, 0.1),
    "max_grad_norm": Parameter(1.0, "clip each row's gradient to this norm", 1e-3, 1e3),
    "hidden": replace(_SHAPE["hidden"], default=32),
    "depth": replace(_SHAPE["depth"], default=1),
    "learning_rate": Parameter(0.03, "Adam's step size in the first segment", 1e-8, 10),
    "batch_size": Parameter(256, "the most rows that a batch has on average", 2, 1_000_000),
    "epochs": Parameter(20, "the epochs of each fit, which never stops early", 1, 100_000),
}


def _network(
    name: str,
    target: str,
    summary: str,
    parameters: dict[str, Parameter],
    *,
    incremental: bool = True,
    tuned_from: str | None = None,
    tasks: tuple[str, ...] = BOTH_TASKS,
) -> ModelInfo:
    return ModelInfo(
        name,
        f"{_HOME}.{target}",
        summary,
        incremental=incremental,
        network=True,
        parameters=parameters,
        quick={"epochs": 2},
        tuned_from=tuned_from,
        family="incremental network" if incremental else "study network",
        tasks=tasks,
    )


def _private(name: str, target: str, summary: str, memory: dict[str, Parameter]) -> ModelInfo:
    return ModelInfo(
        name,
        f"labconsole.learners.private.networks:{target}",
        summary,
        incremental=bool(memory),
        network=True,
        parameters=_PRIVACY | memory,
        quick={"epochs": 2},
        family="private network",
        extra="privacy",
        package="opacus",
        private=True,
    )


MODELS: tuple[ModelInfo, ...] = (
    _network(
        "imlp",
        "imlp:IMLP",
        "An MLP that attends to the mean features of earlier segments",
        _MEMORY | _MLP,
    ),
    _network(
        "mlp", "mlp:MLP", "IMLP's network without the memory, retrained", _MLP, incremental=False
    ),
    _network(
        "imlp-c",
        "tuned:TunedIMLP",
        "imlp with the regularisation that a search chose for mlp",
        _MEMORY | _TUNED,
        tuned_from="mlp",
    ),
    _network(
        "mlp-c",
        "tuned:TunedMLP",
        "mlp with the regularisation that a search chose for it",
        _TUNED,
        incremental=False,
        tuned_from="mlp",
    ),
    _network("finetune", "finetune:Finetune", "The MLP, trained on each segment in turn", _MLP),
    _network(
        "replay",
        "rehearsal:Replay",
        "finetune, with rows from a reservoir added to each batch",
        _RESERVOIR | _MLP,
    ),
    _network("ewc", "ewc:EWC", "finetune, holding the weights that mattered before", _EWC | _MLP),
    _network(
        "lwf",
        "lwf:LwF",
        "finetune, distilling its own earlier answers",
        _LWF | _MLP,
        tasks=("classification",),
    ),
    _network(
        "agem",
        "rehearsal:AGEM",
        "finetune, with gradients that never oppose a reservoir's",
        _RESERVOIR | _MLP,
    ),
    _network(
        "gem",
        "gem:GEM",
        "finetune, with gradients that oppose no earlier segment's",
        _GEM | _MLP,
    ),
    _private("imlp-dp", "PrivateIMLP", "A small imlp with differential privacy", _MEMORY),
    _private("mlp-dp", "PrivateMLP", "imlp-dp without the memory, retrained", {}),
)
