"""The trivial baselines are scored on a run's own rows, without being run or metered."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from labconsole.data.streams.stream import Stream
from labconsole.experiment.streaming.objective import Objective
from labconsole.experiment.streaming.scoring import Prediction, Scorer, sums_of
from labconsole.statistics.sums import write_sums
from labconsole.tasks import Answer, Targets


def score_baselines(
    stream: Stream, objective: Objective, lessons: Sequence[tuple[Targets, int]]
) -> dict[str, Any]:
    """Return each baseline's scores and sums, as a session stores them.

    Each of the `lessons` is the labels that newly arrive, and how many rows are predicted next.
    Together those rows are the test set, or the end of a temporal stream.
    """
    counts = [rows for _, rows in lessons]
    scored = stream.y if stream.temporal else stream.y_test
    first = len(scored) - sum(counts)
    stored = {}
    for name, answers in _answers(stream, [labels for labels, _ in lessons]):
        answer = answers.repeat(counts, axis=0)
        prediction = Prediction(answer, stream.task.decide(answer))
        sums = sums_of(scored[first:], prediction, first_row=first, total_rows=len(scored))
        scorer = Scorer(prediction.classes, objective).add(scored[first:], prediction, sums)
        text = write_sums(sums, scorer.influences(len(scored)))
        stored[name] = {"scores": scorer.scores(), "sums": text}
    return stored


def _answers(stream: Stream, arrivals: Sequence[Targets]) -> Iterator[tuple[str, Answer]]:
    """Yield each baseline's answer after each arrival of labels."""
    classes, sizes = len(stream.summary.class_names), list(map(len, arrivals))
    labels, seen = np.concatenate(arrivals), np.cumsum(sizes)
    if classes:
        cells = (classes * np.arange(len(sizes))).repeat(sizes) + labels
        counts = np.bincount(cells, minlength=len(sizes) * classes).reshape(-1, classes).cumsum(0)
        yield "majority", counts / seen[:, None]
    else:
        yield "mean", np.cumsum([new.sum() for new in arrivals]) / seen
    if stream.temporal:
        last = labels[seen - 1]
        yield "last-label", (last[:, None] == np.arange(classes)) * 1.0 if classes else last
