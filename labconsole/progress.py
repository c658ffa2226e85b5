"""Long work reports its progress through a callback of this one type."""

from collections.abc import Callable

# It takes what is being done, and the share that is finished or None if that is unknown.
Progress = Callable[[str, float | None], None]


def no_progress(message: str, fraction: float | None) -> None:
    """Pass this where nobody is watching."""
