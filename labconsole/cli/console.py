"""This opens the console, with any options of `run` in place of its remembered choices."""

import gc
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labconsole.errors import LabError
from labconsole.experiment.plan.options import with_options
from labconsole.experiment.supervisor.parent import supervise
from labconsole.libraries import require

if TYPE_CHECKING:
    from labconsole.tui.choose.choices import Choices


def open_console(session: Path | None, typed: dict[str, Any]) -> None:
    """`--session` names the file to record to. If that is a session already, it is opened."""
    require("textual", "The console")
    from labconsole.tui.choose.preferences import Preferences

    if typed.get("session") and (stored := Path(typed["session"]).expanduser()).is_file():
        from labconsole.session.reading.reader import open_sessions

        open_sessions([stored]).close()
        session, typed = stored, {key: typed[key] for key in typed if key != "session"}
    preferences = Preferences.load()
    remembered = preferences.choices
    if typed:
        preferences.choices = _overridden(preferences.choices, typed)
        addresses = preferences.choices.addresses
        preferences.given_addresses.update(addresses[key] for key in addresses if key in typed)
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        headless = f"labconsole --replay {session}" if session else "labconsole run digits"
        raise LabError(f"The console needs a terminal. Without one, try `{headless}`.")
    restart = supervise(console=True)
    gc.disable()  # Looking for garbage would delay the first frame. The app enables it again.
    from labconsole.tui.app import run_console

    gc.freeze()
    if restart is None:
        sys.exit(run_console(session, preferences))
    # A run outlasted --timeout in native code, and only ending the process could stop it.
    latest = replace(Preferences.load(), given_addresses=preferences.given_addresses)
    if latest.choices == remembered:  # the typed options were never saved
        latest.choices = preferences.choices
    sys.exit(run_console(restart.session, latest, restart.overrides))


def _overridden(choices: "Choices", typed: dict[str, Any]) -> "Choices":
    """Refuse a mistake now, as `run` does, instead of when the first run starts."""
    from labconsole.experiment.plan.variants import variants_of
    from labconsole.power.specs import check_spec
    from labconsole.session.files import new_session_path
    from labconsole.tui.choose.choices import FIRST_PLAN, Choices, with_exact_targets

    if "models" in typed and choices.plan == FIRST_PLAN:  # whose policy is for its own models
        choices = Choices()
    if "target" in typed:
        choices = choices.changed(targets={})
    plan = with_options(choices.plan, typed)
    if "models" in typed or "set" in typed:
        variants_of(replace(plan, settings=typed.get("set", {})))
    for key in typed.keys() & {"meter", "also"}:
        check_spec(typed[key])
    if "targets" in typed:
        plan = with_exact_targets(plan)
    if plan.session:
        new_session_path(plan.session)
    return replace(choices, plan=plan)
