"""What a report's data was too thin to give, and what would give it."""

from collections.abc import Iterator

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.growth import mean_growth
from labconsole.analysis.scaling import FEWEST_SEGMENTS
from labconsole.learners.registry import list_models
from labconsole.metrics import ENERGY
from labconsole.results.measures import REGRESSION
from labconsole.results.wording import STUDY
from labconsole.statistics import rank_tests
from labconsole.text import listed

LEFT_OUT = "left out"


def omissions(comparison: Comparison) -> Iterator[tuple[str, str]]:
    if comparison.runs.empty:
        yield LEFT_OUT, "No model finished a stream, so there are no scores, ranks or curves."
        return
    if not (comparison.runs["kind"] == "stream").any():
        return  # the remedies below are all options of `run`
    datasets, models = len(comparison.shared_datasets), len(comparison.models)
    pairs = models * (models - 1) // 2
    if models == 1:
        yield (
            LEFT_OUT,
            "With one model there are no tests, wins, savings, Pareto set or break-even.",
        )
    elif datasets == 0:
        yield (
            LEFT_OUT,
            "No dataset was finished by every model, so there are no means, ranks or curves.",
        )
    elif datasets < rank_tests.FEWEST_DATASETS:
        yield (
            LEFT_OUT,
            f"With fewer than {rank_tests.FEWEST_DATASETS} datasets there are no p-values or "
            "critical differences, since no test over datasets could reach 0.05. Seeds do not "
            "count as more datasets.",
        )
    elif datasets < rank_tests.datasets_needed(pairs):
        yield (
            LEFT_OUT,
            f"Wilcoxon-Holm cannot test {pairs} pairs of models on {datasets} datasets, however "
            f"large the gaps: that takes {rank_tests.datasets_needed(pairs)} datasets, or fewer "
            "models. This does not say that the models are alike.",
        )
    if models == 2 and datasets >= rank_tests.FEWEST_DATASETS:
        yield LEFT_OUT, "Friedman's test needs three models; Wilcoxon's alone compares the two."
    rows = comparison.rows.values()
    if all(len(row.runs) == 1 for row in rows):
        yield LEFT_OUT, "One run has no energy interval. Run with --repeats 5 for one."
    if all(row.seeds == 1 for row in rows):
        yield (
            LEFT_OUT,
            "With one seed there is no spread over seeds. Run with --seeds 0,1,2 for it.",
        )
    if not any(row.sums for row in rows):
        yield (
            LEFT_OUT,
            "These runs kept no record of their errors by block of rows, so there is no confusion "
            "matrix and no test of two models on the same rows. Runs made now keep one.",
        )
    task = comparison.measures.task
    trivial = [info.name for info in list_models() if info.trivial and task in info.tasks]
    if comparison.temporal and not comparison.kinds["model"].isin(trivial).any():
        yield (
            LEFT_OUT,
            f"No baseline shows what needs no learning. Add the models {listed(trivial)}.",
        )
    if not comparison.complete(ENERGY).empty and not mean_growth(comparison):
        yield (
            LEFT_OUT,
            f"Scaling fits need {FEWEST_SEGMENTS} segments or more, over which energy grows.",
        )
    if comparison.measures is REGRESSION:
        yield from ((LEFT_OUT, reason) for reason in _of_regression(comparison))
    elif comparison.runs["task_id"].isna().all() and not comparison.temporal:
        yield (
            LEFT_OUT,
            f"No dataset is one of the 36 tasks of {STUDY}, so none is set beside its figures.",
        )


def _of_regression(comparison: Comparison) -> Iterator[str]:
    yield (
        "A number has no classes or probabilities, so there is no recall, confusion matrix or "
        "calibration, and prequential scores and forgetting are not measured. "
        f"Nothing is set beside {STUDY}, which ran no regression."
    )
    if len(comparison.shared_datasets) > 1:
        yield (
            "RMSE and MAE are in each target's own units, so they have no mean or rank over "
            "datasets. They are given by dataset, and R squared ranks the models."
        )
