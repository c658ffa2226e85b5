"""Computes a curve's points, against segment or against progress through each stream."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_PROGRESS = np.linspace(0, 100, 51)


@dataclass(frozen=True, eq=False)
class CurveData:
    """Each frame has a column for each model, and a row for each segment or step of progress."""

    low: pd.DataFrame
    middle: pd.DataFrame
    high: pd.DataFrame
    datasets: pd.Series  # how many stand behind each row
    pieces: pd.Series  # equal for neighbouring rows of the same datasets; no line joins two

    @property
    def axis(self) -> str:
        return str(self.middle.index.name)

    def in_view(self, floor: float | None, hidden: list[str]) -> "CurveData":
        lines = (self.low, self.middle, self.high)
        low, middle, high = (line.drop(columns=hidden).clip(lower=floor) for line in lines)
        return CurveData(low, middle, high, self.datasets, self.pieces)

    def frame(self, key: str) -> pd.DataFrame:
        """Gives a row for each model and point."""
        models, places = self.middle.columns, self.middle.index
        lines = {key: self.middle, f"{key}_band_low": self.low, f"{key}_band_high": self.high}
        columns = {
            "model": np.repeat(models, len(places)),
            self.axis: np.tile(places, len(models)),
            "datasets": np.tile(self.datasets, len(models)),
        }
        figures = {name: line.to_numpy().T.ravel() for name, line in lines.items()}
        return pd.DataFrame(columns | figures)


def over_seeds(values: pd.DataFrame) -> CurveData:
    """Takes means and ranges, from one dataset's rows by seed and segment."""
    groups = values.groupby("segment")
    one = pd.Series(1, groups.size().index)
    return CurveData(groups.min(), groups.mean(), groups.max(), one, one)


def over_datasets(
    values: pd.DataFrame, axis: str = "segment", observed_only: bool = False
) -> CurveData:
    """Takes medians and quartiles, from rows by dataset and `axis`.

    With `observed_only`, each is one of the values and never a point between two of them.
    """
    groups = values.groupby(axis)
    members = values.index.to_frame(index=False).groupby(axis)["dataset"].agg(frozenset)
    low = groups.quantile(0.25, "lower" if observed_only else "linear")
    middle, high = (
        groups.quantile(q, "higher" if observed_only else "linear") for q in (0.5, 0.75)
    )
    return CurveData(low, middle, high, groups.size(), (members != members.shift()).cumsum())


def by_progress(values: pd.DataFrame, last_segments: pd.Series) -> pd.DataFrame:
    """Stretches each dataset's rows over 0 to 100%, so that every point has the same datasets.

    A point takes the value of its nearest segment, so it is a value that occurred. A stream whose
    values stop before its end is left out, since they would seem to reach it.
    """
    stretched = {}
    for dataset, rows in values.groupby("dataset"):
        segments = rows.index.get_level_values("segment")
        if segments[-1] == last_segments[dataset]:
            wanted = np.linspace(segments[0], segments[-1], len(_PROGRESS))
            nearest = segments.astype("float64").get_indexer(wanted, method="nearest")
            stretched[dataset] = rows.iloc[nearest].set_axis(_PROGRESS)
    return pd.concat(stretched, names=["dataset", "progress"]) if stretched else values.iloc[:0]
