"""What the console remembers from one start to the next."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.files import write_whole
from labconsole.learners.info import Setting
from labconsole.tui.state.choices import Choices
from labconsole.tui.state.plan_texts import from_texts, to_texts

FORMAT_VERSION = 1
_KEPT_QUERIES = 100


@dataclass
class Preferences:
    choices: Choices = field(default_factory=Choices)
    theme: str = ""
    quiet: bool = False
    queries: list[str] = field(default_factory=list)  # the latest first

    @classmethod
    def load(cls) -> "Preferences":
        """A file that is missing, damaged or of another version gives a fresh start."""
        try:
            return _from_json(json.loads(preferences_path().read_text(encoding="utf-8")))
        except (OSError, ValueError, TypeError, KeyError, RecursionError, LabError):
            return cls()

    def save(self) -> None:
        """Best effort: a read-only home is no reason to stop work."""
        plan = replace(self.choices.plan, session=None)  # that file can be used only once
        stored = {
            "format": FORMAT_VERSION,
            "datasets": plan.datasets,
            "models": plan.models,
            "settings": plan.settings,
            "options": to_texts(plan),
            "targets": self.choices.targets,
            "theme": self.theme,
            "quiet": self.quiet,
            "queries": self.queries,
        }
        with suppress(LabError):
            write_whole(preferences_path(), json.dumps(stored, indent=1))

    def add_query(self, sql: str) -> None:
        self.queries = [sql, *(old for old in self.queries if old != sql)][:_KEPT_QUERIES]


def preferences_path() -> Path:
    return user_state_path("labconsole") / "console.json"


def _from_json(stored: Any) -> Preferences:
    if stored["format"] != FORMAT_VERSION:
        raise ValueError("another version")
    plan = Plan(
        datasets=tuple(_of(stored["datasets"], list, str)),
        models=tuple(_of(stored["models"], list, str)),
        settings={
            name: tuple(_of(values, list, Setting))
            for name, values in _of(stored["settings"], dict, list).items()
        },
    )
    choices = Choices(
        from_texts(plan, _of(stored["options"], dict, str)), _of(stored["targets"], dict, str)
    )
    queries = _of(stored["queries"], list, str)
    return Preferences(choices, str(stored["theme"]), stored["quiet"] is True, queries)


def _of(value: Any, container: type, item: Any) -> Any:
    items = value.values() if isinstance(value, dict) else value
    if not isinstance(value, container) or not all(isinstance(each, item) for each in items):
        raise TypeError(f"not a {container.__name__} of {item}")
    return value
