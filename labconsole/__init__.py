"""Measure what machine learning costs in joules.

The public Python interface is the names in `__all__`, and those that the manual shows for adding a
model or a meter. Each loads on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "Deployment": "labconsole.deployment.api",
    "IMLPClassifier": "labconsole.learners.estimators",
    "IMLPLeanClassifier": "labconsole.learners.lean.estimator",
    "IMLPLeanRegressor": "labconsole.learners.lean.estimator",
    "IMLPPlusClassifier": "labconsole.learners.plus.estimator",
    "IMLPRegressor": "labconsole.learners.estimators",
    "LabError": "labconsole.errors",
    "Learner": "labconsole.learners.base",
    "Limits": "labconsole.learners.info",
    "Parameter": "labconsole.learners.info",
    "PretrainedLearner": "labconsole.learners.plugins.pretrained",
    "deploy": "labconsole.deployment.making",
    "load_model": "labconsole.learners.saving.files",
    "record": "labconsole.experiment.own_code.record",
    "report_tables": "labconsole.analysis.api",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'labconsole' has no attribute {name!r}")
    with (
        import_module("labconsole.libraries").naming_missing(f"labconsole.{name}"),
        import_module("labconsole.garbage").importing(),
    ):
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
