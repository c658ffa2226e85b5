"""The value of `--set` maps "MODEL.PARAM" to a list of values."""

from collections.abc import Mapping, Sequence
from typing import Any

from labconsole.learners.info import Setting
from labconsole.learners.settings import show
from labconsole.option_kinds import Invalid, Kind, split_list

Settings = dict[str, tuple[Setting, ...]]


class ModelSettings(Kind):
    metavar = "MODEL.PARAM=VALUE"
    repeatable = True

    def checked(self, value: Any) -> Settings:
        """Accept anything, since each model checks its settings when the variants are made."""
        return value

    def show(self, value: Settings) -> str:
        return " ".join(self.to_words(value))

    def from_words(self, words: Sequence[str]) -> Settings:
        settings: Settings = {}
        for word in words:
            key, _, values = word.partition("=")
            if "." not in key or not split_list(values):
                raise Invalid("Write MODEL.PARAM=VALUE, such as imlp.window=5.", word)
            settings[key.strip()] = settings.get(key.strip(), ()) + split_list(values)
        return settings

    def to_words(self, value: Settings) -> list[str]:
        return [f"{key}={','.join(map(show, values))}" for key, values in value.items()]

    def load(self, stored: Any) -> Settings:
        if not isinstance(stored, dict):
            raise Invalid("Give a table.")
        return _flattened(stored)

    def dump(self, value: Settings) -> dict[str, list[Setting]]:
        """Write None as "none", because TOML has no null."""
        return {
            key: ["none" if setting is None else setting for setting in values]
            for key, values in value.items()
        }


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Settings:
    """Accept `"imlp.window" = 5` and also `imlp.window = 5`, which TOML reads as a table."""
    settings: Settings = {}
    for name, value in table.items():
        if isinstance(value, dict):
            settings |= _flattened(value, f"{prefix}{name}.")
            continue
        values = tuple(value) if isinstance(value, list) else (value,)
        for setting in values:
            if not isinstance(setting, Setting):
                raise Invalid(f"Give {prefix}{name} a number, text, true or false.", setting)
        settings[prefix + name] = values
    return settings
