"""A session does not store secret settings, so a resume takes them from the user again."""

import json
from dataclasses import replace

from labconsole.errors import LabError
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.experiment.resume.stored import StoredSession
from labconsole.learners.registry import check_setting, full_settings
from labconsole.privacy.masking import is_masked, masked_setting
from labconsole.session.events import RunQueued


def with_secrets(run: RunQueued, overrides: ResumeOverrides) -> RunQueued:
    """Of several values, the digest picks the run's own. A single one may be a renewed key."""
    given = overrides.secrets | (overrides.added or {}).get("set", {})
    settings = json.loads(run.settings)
    for name, stored in settings.items():
        if not is_masked(stored):
            continue
        key = f"{run.model}.{name}"
        values = [check_setting(run.model, name, value) for value in given.get(key, ())]
        default = full_settings(run.model, {}).get(name)
        fitting = [value for value in (*values, default) if masked_setting(name, value) == stored]
        if not fitting and len(values) != 1:
            raise LabError(f"{key} is a secret, which was not stored. Give --set {key}=VALUE.")
        settings[name] = (fitting or values)[0]
    return replace(run, settings=json.dumps(settings))


def without_secrets(stored: StoredSession, overrides: ResumeOverrides) -> ResumeOverrides:
    """Leave out of `--set` the secrets that were asked for, since they add no variant."""
    if not overrides.added or "set" not in overrides.added:
        return overrides
    asked = {
        f"{run.model}.{name}"
        for run in stored.runs.values()
        for name, value in json.loads(run.settings).items()
        if is_masked(value)
    }
    added = dict(overrides.added)
    if others := {key: values for key, values in added.pop("set").items() if key not in asked}:
        added["set"] = others
    return replace(overrides, added=added)
