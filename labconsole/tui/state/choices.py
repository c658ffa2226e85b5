"""What the user has picked. It becomes one plan, or one for each target."""

import math
from dataclasses import dataclass, field, replace

from labconsole.data.sources import expand
from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.learners.info import Setting
from labconsole.tui.state.standings import grouped


@dataclass(frozen=True)
class Choices:
    plan: Plan = field(default_factory=lambda: Plan(datasets=("digits",)))
    targets: dict[str, str] = field(default_factory=dict)  # by dataset; they beat the plan's

    def changed(self, **fields: object) -> "Choices":
        return replace(self, plan=replace(self.plan, **fields))  # type: ignore[arg-type]

    def target_of(self, dataset: str) -> str | None:
        return self.targets.get(dataset, self.plan.data.target)

    def settings_of(self, model: str) -> dict[str, tuple[Setting, ...]]:
        named = ((*key.rpartition("."), values) for key, values in self.plan.settings.items())
        return {name: values for owner, _, name, values in named if owner == model}

    def with_settings(self, model: str, settings: dict[str, tuple[Setting, ...]]) -> "Choices":
        others = {k: v for k, v in self.plan.settings.items() if k.rpartition(".")[0] != model}
        return self.changed(settings=others | {f"{model}.{k}": v for k, v in settings.items()})

    def variants_of(self, model: str) -> int:
        return math.prod(len(values) for values in self.settings_of(model).values())

    @property
    def runs(self) -> int:
        variants = sum(map(self.variants_of, self.plan.models))
        return len(expand(self.plan.datasets)) * variants * len(self.plan.seeds)

    def plans(self) -> list[Plan]:
        """The settings of a model that is not ticked are kept for later, but left out here."""
        plan = self.plan
        for chosen, noun in ((plan.datasets, "dataset"), (plan.models, "model")):
            if not chosen:
                raise LabError(f"No {noun} is chosen. Tick one with the space bar.")
        settings = {k: v for k, v in plan.settings.items() if k.rpartition(".")[0] in plan.models}
        return [
            replace(
                plan,
                datasets=tuple(datasets),
                settings=settings,
                data=replace(plan.data, target=self.target_of(datasets[0])),
            )
            for datasets in grouped(plan.datasets, self.target_of).values()
        ]


def names_code(model: str) -> bool:
    """Whether the model is a `package.module:Class`, which looking at it would import."""
    return ":" in model
