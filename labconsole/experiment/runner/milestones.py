"""A milestone is a moment of a plan that an absent user wants to hear of."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Milestone:
    """The plan has ended, some runs have failed, or the plan has stopped and cannot go on."""

    event: Literal["ended", "failed", "stopped"]
    session: Path
    run_ids: tuple[int, ...] = ()  # the runs that failed
    cause: str = ""  # why the plan stopped


# They serve the whole program, and so also the processes that follow a crash.
listeners: list[Callable[[Milestone], object]] = []


def reach(milestone: Milestone) -> None:
    """Call the listeners and wait for them. Nothing may be measured meanwhile."""
    for listener in listeners:
        try:
            listener(milestone)
        except Exception:  # A message must not cost the rest of the plan.
            logging.getLogger(__name__).exception("A notification failed")
