"""Remembers the console's choices from one start to the next."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from labconsole.errors import LabError
from labconsole.experiment.plan.options import (
    OPTIONS,
    changed_options,
    data_options_from,
    options_of,
)
from labconsole.files import write_whole
from labconsole.learners.info import Setting
from labconsole.options import Option
from labconsole.privacy.masking import holds_secret
from labconsole.tui.choose.choices import FIRST_PLAN, Choices

# Entries that a reader does not know are skipped, so adding one needs no new version.
FORMAT_VERSION = 1
_KEPT_QUERIES = 100
_BY_PATH = {option.path: option for option in OPTIONS.values()}


@dataclass
class Preferences:
    choices: Choices = field(default_factory=lambda: Choices(FIRST_PLAN))
    theme: str = ""
    quiet: bool = False
    queries: list[str] = field(default_factory=list)  # the latest first
    checks_offered: list[str] = field(default_factory=list)  # meters, by their description
    recording: list[str] = field(default_factory=list)  # sessions that no console has closed yet
    # These last until the console ends.
    dropped: list[str] = field(default_factory=list, compare=False)  # why, for each bad choice
    given_addresses: set[str] = field(default_factory=set, compare=False)

    @classmethod
    def load(cls) -> "Preferences":
        """Each entry is read by itself, so a bad one loses nothing else."""
        stored, loaded = _read_file(), cls()
        loaded.theme = stored["theme"] if isinstance(stored.get("theme"), str) else ""
        loaded.quiet = stored.get("quiet") is True
        loaded.queries = _texts(stored.get("queries"))
        loaded.checks_offered = _texts(stored.get("checks_offered"))
        loaded.recording = _texts(stored.get("recording"))
        loaded._load_choices(stored)
        return loaded

    def save(self) -> None:
        """Ignores a failure to write, since a read-only home is no reason to stop work."""
        plan = self.choices.without_secrets().changed(session=None).plan  # a file is used once
        values = options_of(plan)
        values["set"] = {
            key: chosen
            for key, chosen in plan.settings.items()
            if not any(holds_secret(key.rpartition(".")[2], value) for value in chosen)
        }
        stored = {
            "format": FORMAT_VERSION,
            **{option.path: values[key] for key, option in OPTIONS.items() if option.group is None},
            "options": {
                OPTIONS[key].path: OPTIONS[key].show(value)
                for key, value in changed_options(plan).items()
                if OPTIONS[key].group
            },
            "per_dataset": plan.per_dataset,
            "theme": self.theme,
            "quiet": self.quiet,
            "queries": self.queries,
            "checks_offered": self.checks_offered,
            "recording": self.recording,
        }
        with suppress(LabError):
            write_whole(preferences_path(), json.dumps(stored, indent=1), durable=False)

    def add_query(self, sql: str) -> None:
        self.queries = [sql, *(old for old in self.queries if old != sql)][:_KEPT_QUERIES]

    def _load_choices(self, stored: dict[str, Any]) -> None:
        if stored:  # it leaves out what is at its default, which the first plan's need not be
            self.choices = Choices()
        texts = dict(stored["options"]) if isinstance(stored.get("options"), dict) else {}
        if texts.get("meter.spec") == "pmd" and texts.get("port"):  # as earlier releases wrote it
            texts["meter.spec"] = f"pmd:{texts['port']}"
        for path, option in _BY_PATH.items():
            entries = texts if option.group else stored
            if path in entries:
                try:
                    value = _value(option, entries[path])
                    if value != options_of(self.choices.plan)[option.key]:
                        self.choices = self.choices.changed(**{option.key: value})
                except LabError as error:
                    self.dropped.append(f"A remembered choice was left out. {error}")
        tables = stored.get("per_dataset")
        for dataset, table in tables.items() if isinstance(tables, dict) else ():
            try:
                read = self.choices.plan.per_dataset | {dataset: data_options_from(table)}
                self.choices = Choices(replace(self.choices.plan, per_dataset=read))
            except LabError as error:
                self.dropped.append(f"A remembered choice was left out. {error}")


def preferences_path() -> Path:
    return user_state_path("labconsole") / "console.json"


def _read_file() -> dict[str, Any]:
    """Returns {} if the file is missing, is not JSON or has another version."""
    try:
        stored = json.loads(preferences_path().read_text(encoding="utf-8"))
    except (OSError, ValueError, RecursionError):
        return {}
    return stored if isinstance(stored, dict) and stored.get("format") == FORMAT_VERSION else {}


def _value(option: Option, stored: Any) -> Any:
    if option.key == "set":
        return _settings(stored)
    if option.group is None or not isinstance(stored, str):
        return option.from_plan(stored)
    unset = stored == "auto" and option.default is None and option.kind.choices
    return option.default if unset else option.from_text(stored)


def _settings(stored: Any) -> dict[str, tuple[Setting, ...]]:
    if not isinstance(stored, dict) or not all(
        isinstance(values, list) and values and all(isinstance(value, Setting) for value in values)
        for values in stored.values()
    ):
        raise LabError("The models' settings are damaged. Set them again with Enter on a model.")
    return {name: tuple(values) for name, values in stored.items()}


def _texts(stored: Any) -> list[str]:
    return [item for item in stored if isinstance(item, str)] if isinstance(stored, list) else []
