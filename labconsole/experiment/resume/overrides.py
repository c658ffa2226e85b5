"""These options must be given again on `--resume`, because a session file is not trusted."""

from dataclasses import dataclass, field
from typing import Any

from labconsole.experiment.plan.plan import Plan
from labconsole.power.settings import MeterSettings

# The options of `run` that describe the models that a resume adds.
FOR_ADDED_MODELS = ("set", "retrain", "history", "names", "tuned")


@dataclass(frozen=True)
class ResumeOverrides:
    meter: MeterSettings | None = None  # all of the meter's settings
    models: tuple[str, ...] = ()  # trusted to be imported
    metrics: tuple[str, ...] = ()  # The functions among them are trusted too.
    save_models: str | None = None
    save_predictions: str | None = None
    cluster: str | None = None
    retry_failed: bool = False
    # Options by their keys, which take the place of the stored plans' own.
    meter_options: dict[str, Any] = field(default_factory=dict)
    timeout: float | None = None
    reading: dict[str, Any] = field(default_factory=dict)  # for files that now read differently
    # Settings such as the plan's own, from which a run takes the secrets that were not stored.
    secrets: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    # With it, those of `models` that the session lacks are added, with these options.
    added: dict[str, Any] | None = None
    seeds: tuple[int, ...] = ()  # The runs that the session lacks with these are added.
    after_crash: bool = False

    def trusting(self, plan: Plan) -> "ResumeOverrides":
        """Return overrides that trust all that this plan names, to go on after a crash."""
        return ResumeOverrides(
            meter=plan.meter,
            models=tuple(dict.fromkeys((*self.models, *plan.models))),
            metrics=(*self.metrics, *filter(None, [plan.metric])),
            save_models=plan.save_models or self.save_models,
            save_predictions=plan.save_predictions or self.save_predictions,
            cluster=plan.cluster,
            timeout=self.timeout,
            reading=self.reading,
            secrets=self.secrets | (self.added or {}).get("set", {}) | plan.settings,
            after_crash=True,
        )
