"""`--save-predictions` holds the rows that the scores are of."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from sklearn import metrics

from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.resume.overrides import ResumeOverrides
from tests.experiment.models import MEANS
from tests.experiment.test_metric import IN_TIME, write_rare
from tests.support import records, wait_for

SAVING = {"datasets": ("rare.csv",), "save_predictions": "p.parquet"}


def write_messy():
    """Write the rows out of order, and leave some labels out."""
    frame = write_rare().sample(frac=1, random_state=0).reset_index(drop=True)
    frame.loc[::50, "label"] = None
    frame.to_csv("rare.csv", index=False)
    Path("rare.csv").chmod(0o600)
    return frame


@pytest.mark.parametrize(
    "options",
    [
        {"data": IN_TIME, "delay": 1, "repeats": 2},
        {"data": DataOptions(protocol="holdout", order="shuffled"), "splits": 2},
        {"data": IN_TIME, "cluster": "local", "workers": 1},
    ],
    ids=["time", "holdout", "cluster"],
)
def test_the_rows_are_the_file_s_and_give_the_scores(new_lab, options):
    frame = write_messy()
    path = new_lab().run(MEANS, "linear", **SAVING, **options)
    saved = pd.read_parquet("p.parquet")
    source = frame.iloc[saved["row"] - 1]
    assert saved["truth"].tolist() == source["label"].tolist()
    if options["data"] is IN_TIME:
        assert saved["time"].tolist() == source["day"].tolist()
    runs = records(path, "FROM results WHERE repeat = 0")
    assert set(saved["run_id"]) == {run["run_id"] for run in runs}
    for run in runs:
        rows = saved[saved["run_id"] == run["run_id"]]
        late, probability = rows["truth"] == "late", rows["probability"]
        expected = {
            "balanced_accuracy": metrics.balanced_accuracy_score(rows["truth"], rows["answer"]),
            "auc_roc": metrics.roc_auc_score(late, probability),
            "average_precision": metrics.average_precision_score(late, probability),
        }
        assert {key: run[key] for key in expected} == pytest.approx(expected)
    assert Path("p.parquet").stat().st_mode & 0o077 == 0
    assert not list(Path().glob(".p.parquet*"))


def test_a_resume_adds_to_the_file_and_another_session_replaces_it(new_lab):
    write_messy()
    new_lab().run("linear", MEANS, data=IN_TIME, **SAVING)
    unbroken = pd.read_parquet("p.parquet").drop(columns="uid")
    lab = new_lab()
    Path("halt").touch()
    settings = {f"{MEANS}.halt_at": (4,)}
    lab.runner.submit(replace(lab.plan("linear", MEANS, data=IN_TIME, **SAVING), settings=settings))
    wait_for(Path("halt.reached").exists)
    assert lab.runner.close(30)
    Path("halt").unlink()
    with pytest.raises(LabError, match="--save-predictions"):
        new_lab().runner.resume(lab.runner.path, ResumeOverrides(models=(MEANS,)))
    again = new_lab()
    again.runner.resume(
        lab.runner.path, ResumeOverrides(models=(MEANS,), save_predictions="p.parquet")
    )
    again.finish()
    resumed = pd.read_parquet("p.parquet").drop(columns=["uid", "variant"])
    pd.testing.assert_frame_equal(resumed, unbroken.drop(columns="variant"))


def test_numbers_stay_numbers_unless_classes_share_the_file(new_lab):
    write_rare()
    path = new_lab().run("linear", datasets=("diabetes",), save_predictions="p.parquet")
    saved = pd.read_parquet("p.parquet")
    [run] = records(path, "FROM results")
    assert (saved["truth"] - saved["answer"]).abs().mean() == pytest.approx(run["mae"])
    new_lab().run("linear", datasets=("diabetes", "digits"), save_predictions="p.parquet")
    both = pd.read_parquet("p.parquet").query("dataset == 'diabetes'")
    assert both["answer"].astype(float).tolist() == saved["answer"].tolist()


@pytest.mark.parametrize("name", ["data.parquet", "p.csv"])
def test_no_other_file_is_overwritten(new_lab, name):
    write_rare().to_parquet("data.parquet")
    before, lab = Path("data.parquet").read_bytes(), new_lab()
    with pytest.raises(LabError, match=name):
        lab.runner.submit(lab.plan(save_predictions=name))
    assert Path("data.parquet").read_bytes() == before
