"""The plans that answer a newcomer's questions. Each starts from what is true of this machine."""

from collections.abc import Sequence
from dataclasses import replace

from labconsole.data.options import DataOptions
from labconsole.experiment.plan.plan import Plan
from labconsole.learners.catalogue.groups import ALL

_BASELINES = {"classification": "majority", "regression": "mean"}
_POLICIES = ("always", "growth:0.3", "drift", "once")


def study_plan(own: Plan, datasets: Sequence[str], models: Sequence[str] = (ALL,)) -> Plan:
    """The study's protocol is the default one."""
    return replace(_on_this_machine(own), datasets=tuple(datasets), models=tuple(models))


def update_or_retrain_plan(own: Plan, source: str, data: DataOptions, task: str) -> Plan:
    """Serving is measured, since the advice is for a year of training and predicting."""
    return replace(
        _on_this_machine(own),
        datasets=(source,),
        data=replace(data, target=None),
        targets={source: data.target} if data.target else {},
        models=("lightgbm-lean", "imlp-lean", _BASELINES[task], "last-label"),
        retrain=_POLICIES,
        serve=(1,),
    )


def _on_this_machine(own: Plan) -> Plan:
    kept = ("meter", "idle", "device", "cluster", "workers", "session", "save_models", "tuning_dir")
    return Plan(**{name: getattr(own, name) for name in kept})
