"""The networks built on the study's MLP, and the settings that every network shares."""

from labconsole.learners.info import ModelInfo, Parameter

_HOME = "labconsole.learners.nets"


def training_parameters(learning_rate: float, weight_decay: float) -> dict[str, Parameter]:
    """The settings that the shared training loop and its optimiser read."""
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
    "window": Parameter(10, "earlier segments whose mean features are kept", 1, 10_000),
    "attention": Parameter(True, "attend to the memory; off leaves a fine-tuned MLP"),
    "temperature": Parameter(1.0, "divides the attention scores", 1e-3, 1e6),
}
_MLP = _SHAPE | training_parameters(learning_rate=1e-3, weight_decay=1e-5)


def _network(
    name: str,
    target: str,
    summary: str,
    parameters: dict[str, Parameter],
    *,
    incremental: bool = True,
    tuned_from: str | None = None,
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
)
