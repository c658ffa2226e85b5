"""These rows time the networks' training steps."""

from benchmarks.doors.rig import Door

DOORS: tuple[Door, ...] = ()
