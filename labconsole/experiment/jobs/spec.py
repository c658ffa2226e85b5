"""A `RunSpec` holds the typed values that tell a model how to go through a stream."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from labconsole.conditions import BY_NAME, Value
from labconsole.experiment.plan.delay import NO_DELAY, Delay
from labconsole.experiment.plan.policies import Policy, parse_history, parse_retrain
from labconsole.experiment.plan.variants import differences
from labconsole.learners.info import Setting
from labconsole.learners.registry import defaults_of
from labconsole.metrics import is_function
from labconsole.session.events import RunQueued


@dataclass(frozen=True)
class RunSpec:
    model: str
    changed: dict[str, Setting] = field(default_factory=dict)  # the settings off their defaults
    decision: str = "argmax"
    policy: Policy | None = None  # An incremental model has none.
    delay: Delay = NO_DELAY
    drift_rule: str | None = None  # A run of 0.1.0 has none.
    scored_from: int = 0
    repeat: int = 0
    code: str | None = None  # the fingerprint of an outside model's source
    metric: str | None = None  # None is the task's own.
    positive: str | None = None

    def conditions(self) -> dict[str, Value]:
        """Return the values that a session stores as the run's conditions."""
        numbers: dict[str, Value] = {"scored_from": self.scored_from, "repeat": self.repeat}
        numbers |= {**self.delay.conditions(), "drift_rule": self.drift_rule}
        function = self.metric if is_function(self.metric) else None
        scoring = {"metric": self.metric, "positive": self.positive, "score_function": function}
        policy = self.policy.conditions() if self.policy else {}
        return {**numbers, "code": self.code, **scoring, **policy}

    @classmethod
    def from_stored(cls, run: RunQueued, conditions: Mapping[str, str], decision: str) -> "RunSpec":
        policy = Policy(
            parse_retrain(conditions.get("retrain") or Policy.retrain),
            parse_history(conditions.get("history") or Policy.history),
        )
        return cls(
            model=run.model,
            changed=differences(json.loads(run.settings), defaults_of(run.model)),
            decision=decision,
            policy=None if run.incremental else policy,
            delay=stored_delay(conditions),
            drift_rule=conditions.get("drift_rule") or None,
            scored_from=stored_number(conditions, "scored_from"),
            repeat=stored_number(conditions, "repeat"),
            code=conditions.get("code") or None,
            metric=conditions.get("metric") or None,
            positive=conditions.get("positive") or None,
        )


def stored_delay(conditions: Mapping[str, str]) -> Delay:
    return Delay(stored_number(conditions, "delay"), conditions.get("delay_unit") or "")


def stored_number(conditions: Mapping[str, str], name: str) -> int:
    return int(BY_NAME[name].of(conditions) or 0)
