"""These rows time the loading of a file in each format."""

from benchmarks.doors.rig import Door

DOORS: tuple[Door, ...] = ()
