"""A `Shipment` carries what a worker recorded of one run into the client's session."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from labconsole.session.events import Heartbeat, PhaseMeasured, PhaseStarted, Stored
from labconsole.session.writing.recorder import Recorder
from labconsole.session.writing.store import RawSamples


@dataclass(frozen=True)
class Shipment:
    machine: str
    shared: bool  # with another worker, when the run began
    source: str
    events: list[Stored]
    samples: list[RawSamples]
    end_us: int  # on the worker's clock
    model: bytes | None  # the saved model's file
    predictions: bytes | None = None  # the run's part of `--save-predictions`

    def unmetered(self) -> "Shipment":
        """Return a copy whose joules are unknown."""
        void: dict[type, dict[str, Any]] = {
            PhaseStarted: {"metered": False},
            PhaseMeasured: {"joules": None},
        }
        return replace(self, events=[replace(e, **void.get(type(e), {})) for e in self.events])

    def store(self, recorder: Recorder) -> None:
        """The run is placed so that it ends now: hosts' clocks need not agree."""
        shift_us = recorder.now_us() - self.end_us
        ids: dict[str, dict[int, int]] = {
            f"{kind}_id": defaultdict(partial(recorder.next_id, kind))
            for kind in ("meter", "stretch", "phase")
        }

        def moved(item: Any, **changes: Any) -> Any:
            changes |= {
                key: new[getattr(item, key)] for key, new in ids.items() if hasattr(item, key)
            }
            if getattr(item, "beside_meter_id", None) is not None:
                changes["beside_meter_id"] = ids["meter_id"][item.beside_meter_id]
            times = (key for key in ("t_us", "start_us") if hasattr(item, key))
            return replace(item, **changes, **{key: getattr(item, key) + shift_us for key in times})

        recorder.adopt(
            [moved(event) for event in self.events if not isinstance(event, Heartbeat)],
            [moved(raw, batch=moved(raw.batch)) for raw in self.samples],
        )
