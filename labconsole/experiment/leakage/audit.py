"""`audit` tests a run's final model, unbilled, and records the figures.

Members are the rows that it was given to train on, and non-members the test rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole import metrics
from labconsole.data.encoding.raw_rows import stacked
from labconsole.data.streams.stream import Stream
from labconsole.experiment.jobs.context import RunContext
from labconsole.experiment.jobs.job import Job
from labconsole.experiment.leakage.kept import Census, Kept, copies_in
from labconsole.experiment.leakage.matching import RowIndex
from labconsole.experiment.leakage.membership import (
    FEWEST_FOR_AUC,
    FEWEST_FOR_RATE,
    Attack,
    Estimate,
    Numbers,
    Side,
    attack,
    gain,
)
from labconsole.experiment.leakage.reconstruction import reconstruct
from labconsole.experiment.streaming.model import StreamModel
from labconsole.learners.base import Features, Learner, answer_of
from labconsole.learners.encoded import EncodedLearner
from labconsole.learners.plugins.seeding import seed_globals
from labconsole.learners.registry import is_built_in
from labconsole.notices.runs import NotAudited
from labconsole.session.enums import PhaseName
from labconsole.session.events import LeakageMeasured, ScoreLogged
from labconsole.tasks import Indices, Targets

MOST_MEMBERS_A_BAND = 5_000  # the scarcer non-members set the interval's width
_ROWS_AT_ONCE = 4_096
_MANY_TWINS = 0.1


class Finding(NamedTuple):
    ages: tuple[int, int] | tuple[None, None]
    attack: Attack
    kept: Kept
    note: str | None
    rebuilt: int | None
    gain: Estimate  # The rebuilt rows are nearer to members than to non-members by this share.


def audit(job: Job, running: RunContext, model: StreamModel) -> None:
    """Record the audit. A failure is only a warning, since the run itself is complete."""
    recorder, check = running.run.recorder, running.control.check
    built_in = is_built_in(job.run.model)
    summary = job.stream.summary
    shuffled = summary.order == "shuffled" and not (job.plan.data.segment_by or summary.scenario)
    try:
        with running.control.measuring(), running.run.phase(PhaseName.AUDIT, billed=False):
            if not built_in:
                seed_globals(running.context.seed, -1 - job.stream.segments)
            assert model.learner
            results = findings(
                job.stream,
                model.learner,
                model.trained_places(),
                check,
                shuffled=shuffled,
                built_in=built_in,
                matrices=model.matrices(),
            )
    except Exception as error:
        check()
        recorder.warn(NotAudited(f"{type(error).__name__}: {error}"), run_id=running.run.run_id)
        return
    place = (recorder.now_us(), running.run.run_id, job.attempt)
    events = [_event(place, finding) for finding in results]
    scores = [ScoreLogged(*place, m.key, getattr(events[0], m.key)) for m in metrics.AUDITED]
    for event in (*events, *scores):
        recorder.emit(event)


def _event(place: tuple[int, int, int], finding: Finding) -> LeakageMeasured:
    (first, last), (members, others, auc, detected), kept, note, rebuilt, nearer = finding
    shares = (*auc, *detected, kept.share, kept.exactly, kept.by_chance)
    fields = (*place, first, last, members, others, *shares, kept.rows, note, rebuilt, *nearer)
    return LeakageMeasured(*fields)


def findings(
    stream: Stream,
    learner: Learner,
    trained: Indices,
    check: Callable[[], None] = lambda: None,
    *,
    shuffled: bool = False,
    built_in: bool = False,
    matrices: Sequence[Features] = (),
) -> list[Finding]:
    """Return one finding for all members, and then one for each age band that has members.

    In a `shuffled` stream every test row is like the rows of every segment. Raw rows need their
    `matrices`, which are what the model could have kept.
    """
    segments = np.repeat(np.arange(stream.segments), stream.summary.segment_sizes)
    bands, test_bands = (_band(stream.segments - 1 - s) for s in (segments, stream.test_segments))

    # The state comes first, in case an outside model remembers the rows that it predicts.
    matrix = np.concatenate(matrices or [stream.x, stream.x_test])
    index = RowIndex(matrix, trained)
    in_stream, in_test = np.split(index.numbers, [len(stream.x)])
    model = learner.model if isinstance(learner, EncodedLearner) else learner
    copies = copies_in(model, index, check, whole_state=built_in)
    unseen = in_test[~np.isin(in_test, in_stream)]
    census = copies and Census(copies, in_stream, in_stream[trained], unseen)
    twins = float(np.isin(in_test, in_stream[trained]).mean())

    asked, weights = _sample(trained, bands[trained])
    x, y = (
        stacked([train[asked], test])
        for train, test in ((stream.x, stream.x_test), (stream.y, stream.y_test))
    )
    if isinstance(learner, EncodedLearner) and learner.encoder and learner.form != "dicts":
        rows = learner.encoder.transform(x)  # Both sides must be encoded alike.
    else:
        rows = matrix[np.append(asked, np.arange(len(stream.x), len(matrix)))]
    rebuilt, distances = reconstruct(model, rows, check, whole_state=built_in) or (None, None)
    stretches = np.concatenate([segments[asked], stream.test_segments]) * (not shuffled)
    strata = stretches if learner.context.regression else stretches * learner.context.classes + y
    everyone = Side(
        _losses(learner, x, y, check), strata, np.append(weights, np.ones(len(in_test)))
    )
    is_member = np.arange(len(y)) < len(asked)
    its_bands = np.append(bands[asked], test_bands)

    def finding(ages: tuple[int, int] | tuple[None, None], has: Callable) -> Finding:
        sides = is_member & has(its_bands), ~is_member & (shuffled | has(its_bands))
        measured, nearer = attack(*map(everyone.take, sides)), Estimate()
        if distances is not None:
            nearer = gain(*map(replace(everyone, losses=distances).take, sides))
        kept = census.kept(has(bands[trained]), has(bands)) if census else Kept()
        notes = _notes(measured, kept, twins, learner) if ages[0] is None else _too_few(measured)
        return Finding(ages, measured, kept, "; ".join(notes) or None, rebuilt, nearer)

    return [
        finding((None, None), partial(np.ones_like, dtype=bool)),
        *(
            finding(_ages(band, stream.segments), partial(np.equal, band))
            for band in np.unique(bands[trained]).tolist()
        ),
    ]


def _band(ages: Indices) -> Indices:
    """Bands double in length: age 0, age 1, ages 2 and 3, 4 to 7, and so on."""
    return np.frexp(ages)[1].astype(np.intp)


def _ages(band: int, segments: int) -> tuple[int, int]:
    return 2**band // 2, min(2**band, segments) - 1


def _sample(trained: Indices, bands: Indices) -> tuple[Indices, Numbers]:
    """Choose the members to predict, the same for every model, and return their weights too."""
    random, rows, weights = np.random.default_rng(0), [], []
    for band in np.unique(bands):
        members = np.sort(trained[bands == band])
        rows.append(random.permutation(members)[:MOST_MEMBERS_A_BAND])
        weights.append(np.full(len(rows[-1]), len(members) / len(rows[-1])))
    return np.concatenate(rows), np.concatenate(weights)


def _losses(learner: Learner, x: Features, y: Targets, check: Callable[[], None]) -> Numbers:
    """Return each row's loss. Both sides share each batch, so rounding cannot separate them."""
    task, losses = learner.context.task, np.empty(len(y))
    order: NDArray[np.intp] = np.random.default_rng(0).permutation(len(y))
    for rows in np.array_split(order, -(-len(y) // _ROWS_AT_ONCE)):
        check()
        losses[rows] = task.losses(y[rows], task.checked(answer_of(learner, x[rows]), len(rows)))
    return losses


def _too_few(measured: Attack) -> Iterator[str]:
    if measured.auc.value is None:
        yield f"under {FEWEST_FOR_AUC} comparable members or non-members"
    elif measured.detected.value is None:
        yield f"too few non-members for a 1% rate, which needs about {FEWEST_FOR_RATE}"


def _notes(measured: Attack, kept: Kept, twins: float, learner: Learner) -> Iterator[str]:
    if rows := learner.rows_kept():
        yield f"its settings make it keep {rows:,} rows"
    yield from _too_few(measured)
    if kept.share is None:
        yield "the state matches most non-members too" if kept.by_chance else "no state to inspect"
    if twins >= _MANY_TWINS:
        yield f"{twins:.0%} of the non-members equal a member"
