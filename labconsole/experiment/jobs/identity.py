"""The one definition of "the same run", by which a resume and the console skip what is there."""

import json
from collections.abc import Hashable, Mapping

from labconsole import conditions
from labconsole.experiment.plan.plan import Plan
from labconsole.session.events import RunQueued

_OF_THE_DATA = ("fingerprint", "segment_sizes", "order", "preprocess", "time", "period")
_OF_THE_SCORING = ("task", "protocol", "split", "test_size", "scenario")
_OF_THE_RUN = ("delay", "delay_unit", "scored_from", "retrain", "history", "repeat", "code")
_OF_THE_METRIC = ("metric", "positive", "score_function")


def run_key(summary: str, run: RunQueued, given: Mapping[str, object], plan: Plan) -> Hashable:
    """Return a key that is equal for two runs if the second would only repeat the first.

    `summary` is the dataset's as a session stores it, and `given` holds the run's conditions. A
    run that is also served, audited or saved is another run.
    """
    data = json.loads(summary)
    stored = {name: data.get(name) for name in _OF_THE_SCORING}
    stored |= {name: given.get(name) for name in (*_OF_THE_RUN, *_OF_THE_METRIC)}
    as_text = {name: "" if value is None else str(value) for name, value in stored.items()}
    resolved = conditions.resolve(as_text, on_dataset=True, cumulative=not run.incremental)
    return (
        json.dumps([data.get(name) for name in _OF_THE_DATA]),
        tuple(resolved.values()),
        (run.model, run.variant, run.tuning_uid, run.seed, run.decision, run.threads),
        (
            plan.device,
            plan.serve,
            plan.leakage,
            bool(plan.save_models),
            bool(plan.save_predictions),
        ),
    )
