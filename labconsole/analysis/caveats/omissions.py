"""These checks say what a report's data was too thin to give, and what would give it."""

from collections.abc import Iterator

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.growth.curves import mean_growth
from labconsole.analysis.growth.trends import FEWEST_SEGMENTS
from labconsole.learners.registry import list_models
from labconsole.metrics import ENERGY
from labconsole.notices.pooling import Omitted
from labconsole.results.wording import STUDY
from labconsole.statistics import rank_tests


def omissions(comparison: Comparison) -> Iterator[Omitted]:
    if comparison.runs.empty:
        yield Omitted("no runs")
        return
    if not (comparison.runs["kind"] == "stream").any():
        return  # the remedies below are all options of `run`
    datasets, models = len(comparison.shared_datasets), len(comparison.models)
    pairs = models * (models - 1) // 2
    if models == 1:
        yield Omitted("one model")
    elif datasets < rank_tests.FEWEST_DATASETS:
        yield Omitted("few datasets", rank_tests.FEWEST_DATASETS)
    elif datasets < rank_tests.datasets_needed(pairs):
        yield Omitted("many pairs", rank_tests.datasets_needed(pairs), datasets, pairs)
    if models == 2 and datasets >= rank_tests.FEWEST_DATASETS:
        yield Omitted("two models")
    rows = comparison.rows.values()
    if all(len(row.runs) == 1 for row in rows):
        yield Omitted("one run")
    if all(row.seeds == 1 for row in rows):
        yield Omitted("one seed")
    if not any(row.sums for row in rows):
        yield Omitted("no block sums")
    task = comparison.measures.task
    trivial = [info.name for info in list_models() if info.trivial and task in info.tasks]
    scored = any(group.baselines for group in comparison.results.by_dataset)
    if comparison.temporal and not (scored or comparison.kinds["model"].isin(trivial).any()):
        yield Omitted("no baseline", names=tuple(trivial))
    if not comparison.complete(ENERGY).empty and not mean_growth(comparison):
        yield Omitted("no growth", FEWEST_SEGMENTS)
    if comparison.measures.task == "regression":
        yield Omitted("regression", names=(STUDY,))
        if datasets > 1:
            yield Omitted("unlike units")
    elif comparison.runs["task_id"].isna().all() and not comparison.temporal:
        yield Omitted("no study task", names=(STUDY,))
