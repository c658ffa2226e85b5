"""These modules generate the pieces of SQL that a view names as `$NAME`."""
