"""These checks warn of scores that are unknown, outlying or not comparable."""

from collections.abc import Iterator

from labconsole.analysis.comparison import Comparison
from labconsole.notices.base import Notice
from labconsole.notices.results import OutlyingScores, SegmentNote, UnknownScore, UnlikeRows
from labconsole.results.measures import FAR_BELOW
from labconsole.results.run import grouped
from labconsole.results.wording import figure


def unknown_scores(comparison: Comparison) -> Iterator[Notice]:
    runs, headline = comparison.runs, comparison.measures.headline
    unknown = runs[runs[headline.key].isna() & (runs["kind"] == "stream")]
    if headline.may_be_undefined and len(unknown):
        datasets = tuple(comparison.named([name]) for name in unknown["dataset"].unique())
        yield UnknownScore(headline.title, len(unknown), tuple(unknown["label"].unique()), datasets)


def unlike_rows(comparison: Comparison) -> Iterator[Notice]:
    """A user's own run chooses which segments it scores."""
    for rows in (group.rows for group in comparison.results.by_dataset):
        counts = {row.label: seeds[0].rows for row in rows for seeds in list(row.sums.values())[:1]}
        if len(set(counts.values())) > 1:
            by_count = grouped(counts, counts.__getitem__).items()
            yield UnlikeRows(rows[0].where, tuple((n, tuple(names)) for n, names in by_count))


def outliers(comparison: Comparison) -> Iterator[Notice]:
    """A score with no lower bound lets one dataset decide a mean."""
    headline = comparison.measures.headline
    values = comparison.complete(headline)
    worst = values.min()[values.min() < FAR_BELOW].sort_values()
    if len(values) > 1 and len(worst):
        cases = tuple(
            (str(model), comparison.named([values[model].idxmin()]), figure(headline, value))
            for model, value in worst.items()
        )
        yield OutlyingScores(headline.title, cases)


def notes(comparison: Comparison) -> Iterator[Notice]:
    if (notes := comparison.recordings.segment_notes).empty:
        return
    noted = notes.merge(comparison.runs[["uid", "dataset", "label"]], on="uid")
    for (note, dataset), runs in noted.groupby(["note", "dataset"], sort=False):
        segments = tuple(
            sorted({int(number) for numbers in runs["segments"] for number in numbers})
        )
        variants = tuple(runs["label"].unique())
        yield SegmentNote(str(note), comparison.named([dataset]), segments, len(runs), variants)
