"""What is checked and loaded before a run: tasks, limits and pretrained weights."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from labconsole.data.options import DataOptions
from labconsole.errors import LabError
from labconsole.experiment.plan.plan import Plan
from labconsole.experiment.plan.plan_file import plan_from_toml
from labconsole.experiment.runner.preparing import prepare
from labconsole.learners.plugins import pretrained
from labconsole.learners.runtime import warm_up
from labconsole.notices.runs import ModelsLeftOut
from tests.experiment.limited import ENCODED, NARROW, UPDATED, WINDOWED, pretrain
from tests.support import records

SEGMENTS = DataOptions(segment_size=100, test_size=2 / 7)  # of the blobs: 5 of 100 rows


def prepared(datasets, *models, **options):
    return prepare(Plan(datasets=tuple(datasets), models=models, **options), lambda *_: None)


def runs(found):
    return [(job.stream.summary.name, job.run.model) for job in found.jobs]


@pytest.mark.parametrize(
    ("datasets", "models", "message"),
    [
        (["diabetes"], "majority", "majority has no regression form.* Use mean for majority."),
        (["diabetes"], "tabnet,linear,lwf", "tabnet and lwf have no .* Leave out tabnet and lwf."),
        (["diabetes"], "all,tabnet", "^tabnet has no regression form"),
        (["diabetes"], "majority,mean", "^majority has no regression form"),
        (["diabetes"], "sklearn.svm:LinearSVC", "Use sklearn.svm:LinearSVR for"),
        (["digits"], "mean", "Use majority for mean. If it is a quantity, add --task regression."),
        (["digits", "diabetes"], "majority", "Add mean beside majority, or give each task a plan"),
    ],
)
def test_a_named_model_without_a_form_is_refused_with_the_fix(datasets, models, message):
    with pytest.raises(LabError, match=message):
        prepared(datasets, *models.split(","))


@pytest.mark.parametrize("more", [(), ("--dry-run",)])
def test_the_refusal_comes_before_any_session(labconsole, more):
    reply = labconsole("run", "diabetes", "--models", "linear,majority", *more)
    assert reply.status == 2
    assert "Use mean for majority" in reply.err
    assert not list(Path().rglob("*.duckdb"))


def test_a_group_runs_the_members_that_have_a_form_and_names_the_rest():
    plan = plan_from_toml('datasets = ["diabetes"]\nmodels = ["all"]')
    found = prepare(plan, lambda *_: None)
    assert len(found.jobs) == 11
    assert (
        ModelsLeftOut("diabetes", ("tabnet", "danet", "stg", "vime"), "regression") in found.notices
    )


@pytest.mark.parametrize("models", [("baselines",), ("majority", "mean", "last-label")])
def test_each_task_of_a_plan_gets_its_own_baseline(models):
    found = prepared(["digits", "diabetes"], *models)
    assert runs(found) == [
        *(("digits", "majority"), ("digits", "last-label")),
        *(("diabetes", "mean"), ("diabetes", "last-label")),
    ]
    assert [notice.kind for notice in found.notices] == ["left-out"] * 2


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (NARROW, {}, "only 2 classes apart, and blobs has 3"),
        (NARROW.replace("Narrow", "Thin"), {}, "at most 1 feature, and blobs has 2"),
        (WINDOWED, {}, "at most 250 rows in a fit, and would get 500 .* Use --history 2 or less"),
        (WINDOWED, {"history": ("2", "3")}, "would get 300"),
        (WINDOWED, {"history": ("2",)}, None),
        (WINDOWED, {"retrain": ("once",)}, None),
        (WINDOWED, {"retrain": ("every:3",)}, "would get 400"),
        (WINDOWED, {"retrain": ("growth:2",)}, "would get 300"),
        (WINDOWED, {"retrain": ("drift",)}, "would get 500"),
        (WINDOWED, {"data": DataOptions(segment_size=300)}, "--segment-size 250 or less, and set"),
        (WINDOWED, {"data": DataOptions(segment_size=100, protocol="temporal"), "delay": 5}, None),
        (UPDATED, {}, None),  # 15 rows of each 100 are held out
        (UPDATED, {"data": replace(SEGMENTS, segment_size=125)}, "would get 106 .* 85 or less.$"),
    ],
)
def test_limits_are_checked_against_the_fits_that_would_happen(blobs, model, options, message):
    options = {"data": SEGMENTS} | options
    if message is None:
        assert runs(prepared([blobs], model, **options)) == [("blobs", model)]
    else:
        with pytest.raises(LabError, match=message):
            prepared([blobs], model, **options)


@pytest.fixture
def checkpoint(tmp_path):
    """Trained on other rows of the blobs' kind."""
    random = np.random.default_rng(1)
    rows = random.normal(size=(500, 2)) + random.choice(3, (500, 1)) * [1.2, -0.8]
    pretrain(path := tmp_path / "direction.npy", rows)
    return path


def loads(checkpoint):
    return checkpoint.with_suffix(".log").read_text().splitlines()


def test_weights_are_loaded_once_before_the_session_for_every_fit_and_run(lab, checkpoint):
    settings = {"checkpoint": str(checkpoint), "temperature": (1.0, 2.0)}
    plan = lab.plan(ENCODED, settings=settings, history=("2",), seeds=(0, 1))
    prepare(plan, lambda *_: None)
    assert loads(checkpoint) == ["classification cpu"]
    lab.runner.submit(plan)
    results = records(lab.finish(), "SELECT status, balanced_accuracy FROM results")
    assert [(row["status"], row["balanced_accuracy"] > 0.55) for row in results] == [
        ("done", True)
    ] * 4
    assert len(loads(checkpoint)) == 1


def test_a_process_that_checked_no_plan_loads_them_in_its_warm_up(lab, checkpoint):
    """As a cluster's worker does, and a resume."""
    plan = lab.plan(ENCODED, settings={"checkpoint": str(checkpoint)}, history=("2",))
    [job] = prepare(replace(plan, cluster="local"), lambda *_: None).jobs
    assert not checkpoint.with_suffix(".log").exists()
    warm_up(ENCODED, job.context("cpu"), job.spec.changed)
    assert len(loads(checkpoint)) == 1
    pretrained._loaded.cache_clear()
    checkpoint.unlink()
    with pytest.raises(LabError, match="could not load its pretrained weights"):
        warm_up(ENCODED, job.context("cpu"), job.spec.changed)


def test_weights_that_cannot_be_loaded_refuse_the_plan(lab):
    with pytest.raises(LabError, match=r"\(FileNotFoundError.* Check checkpoint='gone.npy'"):
        lab.run(ENCODED, settings={"checkpoint": "gone.npy"}, history=("2",))
    assert lab.runner.path is None
