"""What each variant gives away, over the runs that were audited."""

from collections.abc import Iterator, Mapping

import pandas as pd

from labconsole import text
from labconsole.analysis.comparison import Comparison
from labconsole.metrics import KEPT_ROWS, MEMBERSHIP_AUC, MEMBERSHIP_TPR, RECONSTRUCTION
from labconsole.results.table import interval_at, interval_text
from labconsole.results.wording import interval_keys, percent
from labconsole.text import listed

CHANCE = 0.5
NO_GUARANTEE = "A low figure is no guarantee of privacy: a stronger attack may find more."
AUC_KEYS, TPR_KEYS = interval_keys(MEMBERSHIP_AUC.key), interval_keys(MEMBERSHIP_TPR.key)
GAIN_KEYS = interval_keys(RECONSTRUCTION.key)
_FIGURES = [
    *("members", "non_members", *AUC_KEYS, *TPR_KEYS, KEPT_ROWS.key),
    *("kept_exactly_share", "kept_by_chance_share", "kept_rows", "rebuilt_rows", *GAIN_KEYS),
]


def audited(comparison: Comparison, *, by_age: bool = False) -> pd.DataFrame:
    """Means by dataset and model, in the comparison's order.

    An interval's ends are the means of the runs' ends. Seeds share their test rows, so more of
    them must not narrow it.
    """
    found = comparison.recordings.leakage
    if len(found):
        found = found.merge(comparison.runs[["uid", "dataset", "label"]], on="uid")
        found = found.rename(columns={"label": "model"})
    if found.empty:
        return found
    found = found[found["age_from"].notna() == by_age].astype(dict.fromkeys(_FIGURES, "float64"))
    groups = found.groupby(["dataset", "model", *(["age_from", "age_to"] if by_age else [])])
    notes = groups["note"].agg(lambda own: "; ".join(dict.fromkeys(own.dropna())))
    means = groups[_FIGURES].mean().assign(runs=groups.size(), note=notes).reset_index()
    order = pd.DataFrame(list(comparison.rows), columns=["dataset", "model"])
    return order.merge(means, on=["dataset", "model"])


def shared_means(frame: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """By model, over the datasets on which all have an AUC, and how many those are."""
    known = frame.dropna(subset=MEMBERSHIP_AUC.key)
    shared = known[known.groupby("dataset")["model"].transform("size") == known["model"].nunique()]
    groups = shared.select_dtypes("number").groupby(shared["model"], sort=False)
    datasets = shared["dataset"].nunique()
    return groups.mean().where(groups.count() == datasets), datasets


def findings(comparison: Comparison, frames: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    if "leakage" not in frames:
        return
    frame = frames["leakage"]
    sentences = []
    if frame[MEMBERSHIP_AUC.key].notna().any():
        top = frame.loc[frame[MEMBERSHIP_AUC.key].idxmax()]
        auc = interval_text(interval_at(AUC_KEYS[0])(top), text.score)
        leaking = listed(frame["model"][frame[AUC_KEYS[1]] > CHANCE].unique())
        sentences.append(
            f"A row's loss tells training rows from others better than chance for "
            f"{leaking or 'no model'}. The highest membership AUC is {auc}, where "
            f"chance is 0.5, for {top['model']} on {comparison.named([top['dataset']])}."
        )
    kept = frame[frame["kept_rows"] > 0].groupby("model", sort=False)[KEPT_ROWS.key].max()
    if len(kept):
        sentences.append(f"Training rows stand in the kept state of {_shares(kept, frame)}.")
    nearer = frame[frame[GAIN_KEYS[1]] > 0].groupby("model", sort=False)[RECONSTRUCTION.key].max()
    if len(nearer):
        sentences.append(
            f"Rows rebuilt from the kept state are nearer to training rows than to unseen ones for "
            f"{_shares(nearer, frame)}."
        )
    if sentences:
        yield " ".join([*sentences, NO_GUARANTEE])


def _shares(by_model: pd.Series, frame: pd.DataFrame) -> str:
    bound = "up to " if frame["dataset"].nunique() > 1 else ""
    return listed(f"{model} ({bound}{percent(share)})" for model, share in by_model.items())
