"""Doubts about the scores and their ranking."""

from labconsole.analysis.caveats.entry import Caveats, runs_of
from labconsole.analysis.comparison import Comparison
from labconsole.results import cautions as verdicts
from labconsole.results.measures import FAR_BELOW
from labconsole.results.run import grouped
from labconsole.results.wording import figure
from labconsole.text import listed


def rankings(comparison: Comparison) -> Caveats:
    results = comparison.results
    for kind, sentences in (
        ("time order", verdicts.contradictions(results)),
        ("baseline", verdicts.unbeaten_baselines(results)),
    ):
        if message := " ".join(sentences):
            yield kind, message


def unknown_scores(comparison: Comparison) -> Caveats:
    runs, headline = comparison.runs, comparison.measures.headline
    unknown = runs[runs[headline.key].isna() & (runs["kind"] == "stream")]
    if headline.may_be_undefined and len(unknown):
        where = listed(comparison.named([name]) for name in unknown["dataset"].unique())
        yield (
            "unknown score",
            f"{headline.title} is unknown for {runs_of(unknown)} on "
            f"{where}, where the scored rows all have the same "
            f"target. Its means and ranks leave those out.",
        )


def unlike_rows(comparison: Comparison) -> Caveats:
    """A user's own run chooses which segments it scores."""
    for rows in (group.rows for group in comparison.results.by_dataset):
        counts = {row.label: seeds[0].rows for row in rows for seeds in list(row.sums.values())[:1]}
        if len(set(counts.values())) > 1:
            by_count = grouped(counts, counts.__getitem__).items()
            each = "; ".join(f"{count:,} for {listed(own)}" for count, own in by_count)
            yield (
                "rows",
                f"On {rows[0].where} the scores are over different rows ({each}), so "
                "they do not compare. Score the same segments in every run.",
            )


def outliers(comparison: Comparison) -> Caveats:
    """A score with no lower bound lets one dataset decide a mean."""
    headline = comparison.measures.headline
    values = comparison.complete(headline)
    worst = values.min()[values.min() < FAR_BELOW].sort_values()
    if len(values) > 1 and len(worst):
        cases = listed(
            f"{model} on {comparison.named([values[model].idxmin()])} ({figure(headline, value)})"
            for model, value in worst.items()
        )
        yield (
            "outlier",
            f"{headline.title} is far below 0 for {cases}. One such dataset can decide a model's "
            "mean, so read the medians and average ranks too.",
        )


def notes(comparison: Comparison) -> Caveats:
    if (notes := comparison.recordings.segment_notes).empty:
        return
    noted = notes.merge(comparison.runs[["uid", "dataset", "label"]], on="uid")
    for (note, dataset), own in noted.groupby(["note", "dataset"], sort=False):
        segments = sorted({int(segment) for found in own["segments"] for segment in found})
        where = f"segment{'s' * (len(segments) > 1)} {listed(segments)}"
        yield "segment", f"In {runs_of(own)}, {where} of {comparison.named([dataset])}: {note}."
