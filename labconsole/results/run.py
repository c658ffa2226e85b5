"""One run, as every ranking, table and summary sees it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from labconsole import conditions
from labconsole.session.enums import RunKind, Status

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Run(Mapping[str, Any]):
    """The fields say which run it is. Every column of the view `results` can be read by name."""

    uid: str
    kind: str
    status: str
    model: str  # such as "imlp"
    variant: str  # such as "imlp (window=5)"
    dataset: str | None  # a label that only runs on the same data share
    seed: int | None
    split: int
    comparison_key: str  # runs on one dataset are averaged if this is equal
    columns: Mapping[str, Any] = field(repr=False)

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Run":
        """The row may also hold the stored texts of the run's `block_sums`."""
        return cls(
            uid=row["uid"],
            kind=row["kind"],
            status=row["status"],
            model=row["model"],
            variant=row["variant"],
            dataset=row.get("dataset"),
            seed=row.get("seed"),
            split=row.get("split") or 0,
            comparison_key=row.get("comparison_key") or conditions.comparison_key(row),
            columns=row,
        )

    @property
    def started(self) -> bool:
        return self.status != Status.QUEUED and self.get("attempts") != 0

    @property
    def is_ranked(self) -> bool:
        """Whether it finished on a dataset. A user's own runs count too, and searches do not."""
        return self.status == Status.DONE and self.kind != RunKind.TUNE and self.dataset is not None

    def __or__(self, changes: Mapping[str, Any]) -> "Run":
        return Run.of({**self.columns, **changes})

    def __getitem__(self, column: str) -> Any:
        return self.columns[column]

    def get(self, column: str, default: Any = None) -> Any:
        return self.columns.get(column, default)

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    __eq__ = object.__eq__
    __hash__ = object.__hash__


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
