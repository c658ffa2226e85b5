"""Long work reports its progress through a callback of this one type."""

from collections.abc import Callable

# It takes what is being done, and the share that is finished or None if that is unknown.
Progress = Callable[[str, float | None], None]
