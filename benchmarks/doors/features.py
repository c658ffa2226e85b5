"""These rows time whole features: runs, queries, deployments and the rest."""

from benchmarks.doors.rig import Door

DOORS: tuple[Door, ...] = ()
