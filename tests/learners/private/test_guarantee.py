import math
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import beta

from labconsole.data.options import DataOptions
from labconsole.experiment.resume.overrides import ResumeOverrides
from labconsole.learners.base import Context, Monitor, Rows
from labconsole.learners.registry import create_learner
from labconsole.learners.runtime import limit_threads
from labconsole.learners.saving.files import load_model, read_state
from labconsole.privacy.digests import secret_number
from labconsole.tasks import ColumnKind, ColumnType
from tests.experiment.conftest import Lab
from tests.learners.synthetic import FEATURES, NO_ROWS, even, learn
from tests.support import records

accounting = pytest.importorskip("labconsole.learners.private.accounting")
networks = pytest.importorskip("labconsole.learners.private.networks")
both = pytest.mark.parametrize("name", ["imlp-dp", "mlp-dp"])


def use_salt(monkeypatch, salt):
    monkeypatch.setattr(networks, "secret_number", partial(secret_number, salt=salt))


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    use_salt(monkeypatch, b"a fixed secret")
    with limit_threads(1):
        yield


def fitted(name, *segments, **settings):
    learner = create_learner(name, Context(FEATURES, 3), {"epochs": 2} | settings)
    for rows in segments:
        learn(learner, rows, NO_ROWS)
    return learner


def audited_epsilon(name, epsilon, planted=240, guesses=50):
    """Audit one run, as Steinke, Nasr and Jagielski do, and return a 95% lower bound.

    Each planted row has a feature of its own, and a coin decides whether a blank takes its place.
    """
    random = np.random.default_rng(0)
    x, y = 3 * np.eye(planted, dtype=np.float32), np.arange(planted) % 2
    present = random.random(planted) < 0.5
    columns = (ColumnType("planted", ColumnKind.CATEGORICAL, 0, planted),)
    settings = {"epsilon": epsilon, "epochs": 8, "hidden": 8}
    learner = create_learner(name, Context(planted, 2, column_types=columns), settings)
    learner.fit(Rows(x * present[:, None], y), NO_ROWS, Monitor())
    lift = logit(learner.predict_proba(x)) - logit(learner.predict_proba(0 * x))
    ranked = present[np.argsort(lift[np.arange(planted), y])]
    right = np.count_nonzero(~ranked[:guesses]) + np.count_nonzero(ranked[-guesses:])
    return logit(beta.ppf(0.05, right, 2 * guesses - right + 1))


@both
def test_an_audit_stays_under_the_claim_and_passes_it_without_the_noise(name, monkeypatch):
    assert audited_epsilon(name, 1.0) < 1
    silent = accounting.calibrate(1, 1e-5, 1, 1, scales=False, remembers=False)._replace(
        gradients=0, memory=0
    )
    monkeypatch.setattr(accounting, "calibrate", lambda *_, **__: silent)
    assert audited_epsilon(name, 1.0) > 2


def test_the_noise_that_is_drawn_adds_up_to_the_epsilon_that_is_logged(monkeypatch):
    from opacus.accountants import RDPAccountant

    draws, logged = [], {}

    class Watched(np.random.Generator):
        def normal(self, mean, deviation, size=None):
            draws.append((deviation, np.shape(mean) or tuple(size)))
            return super().normal(mean, deviation, size)

    monkeypatch.setattr(networks.PrivateMLP, "_random", lambda *_: Watched(np.random.PCG64(0)))
    monitor, learner = Monitor(), fitted("imlp-dp", batch_size=100, max_grad_norm=0.5, hidden=7)
    monitor.log = logged.__setitem__
    learner.fit(even(300), NO_ROWS, monitor)

    scaling = [deviation for deviation, shape in draws if shape == (2, FEATURES)]
    gradients, (memory, _) = draws[len(scaling) : -1], draws[-1]
    tensors, [gradient] = len(list(learner.module.parameters())), {d for d, _ in gradients}
    accountant = RDPAccountant()
    accountant.history = [
        (scaling[0] * 300 / math.sqrt(1.25 * FEATURES), 1, len(scaling)),
        (gradient / 0.5, 1 / 3, len(gradients) // tensors),
        (memory, 1, 1),
    ]
    assert len(gradients) == 2 * 3 * tensors
    assert 2.9 < accountant.get_epsilon(1e-5) <= logged["epsilon"] <= 3


def test_one_row_moves_a_gradient_by_the_bound_at_most(monkeypatch):
    sums = []

    def keep(adam):
        weights = adam.param_groups[0]["params"]
        sums.append(np.concatenate([weight.grad.flatten() for weight in weights]))

    monkeypatch.setattr("torch.optim.Adam.step", keep)
    monkeypatch.setattr(networks, "_gaussian", lambda like, *_: 0 * like.detach())
    monkeypatch.setattr(networks.NoisyScaler, "fit", lambda *_: None)
    rows = even(40)
    planted = Rows(np.vstack([rows.x, np.full((1, FEATURES), 1e9)]), np.append(rows.y, 0))
    for given in (rows, planted):
        fitted("mlp-dp", given, epochs=1, max_grad_norm=0.1)
    assert np.linalg.norm(sums[1] - sums[0]) == pytest.approx(0.1, rel=1e-3)


def test_the_noise_needs_the_users_secret_and_is_unrelated_on_other_rows(monkeypatch):
    def centre(rows):
        return fitted("imlp-dp", rows, epsilon=1.0).scaling.centre

    rows = even(90)
    nudged = Rows(rows.x + np.eye(90, FEATURES, dtype=np.float32) * 1e-4, rows.y)
    first = centre(rows)
    assert (centre(rows) == first).all()
    assert abs(centre(nudged) - first).max() > 0.1
    use_salt(monkeypatch, b"another user")
    assert abs(centre(rows) - first).max() > 0.1


def test_segments_of_unlike_sizes_spend_no_more_than_one():
    learner = fitted("imlp-dp", even(9), even(90), even(30), batch_size=10, epochs=1)
    assert 2.98 < learner.spent <= 3


def test_an_empty_batch_still_takes_a_noisy_step():
    answer = fitted("imlp-dp", even(12), even(1), batch_size=2).predict_proba(even(3).x)
    assert np.isfinite(answer).all()


def write_table(path, rows=600):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"pay": random.normal(52_000, 9_000, rows).round()})
    table["ward"] = random.choice(["north", "south", "east"], rows)
    table["ill"] = np.where((table["pay"] > 55_000) | (table["ward"] == "east"), "yes", "no")
    table.to_csv(path, index=False)
    return table


def run(path, *models, segment_size=170, **options):
    data = DataOptions(target="ill", order="original", segment_size=segment_size)
    return Lab(path).run(*models, data=data, **options)


def test_a_saved_file_shows_no_level_gap_or_count_and_predicts_raw_rows():
    table = write_table("plain.csv")
    table.loc[:9, ["pay", "ward"]] = np.nan, "oncology"
    table.to_csv("rare.csv", index=False)
    files = []
    for name in ("plain", "rare"):
        run(f"{name}.csv", "imlp-dp", segment_size=510, save_models=name, settings={"epsilon": 8})
        files += Path(name).iterdir()
    (first, header), (second, other) = map(read_state, files)
    assert header == other
    assert header["class_counts"] == []
    assert {k: v.shape for k, v in first.items()} == {k: v.shape for k, v in second.items()}
    assert b"oncology" not in files[1].read_bytes()
    model = load_model(files[0])
    assert (model.predict(table[10:]) == table["ill"][10:]).mean() > 0.8
    assert model.predict({"pay": 70_000, "ward": "North"}) == ["yes"]


def epsilons(path):
    query = "SELECT variant, list(epsilon ORDER BY segment) AS e FROM segments GROUP BY variant"
    return {row["variant"]: row["e"] for row in records(path, query)}


def test_epsilon_grows_only_where_rows_are_learnt_again():
    write_table("t.csv")
    path = run("t.csv", "mlp-dp", "imlp-dp", settings={"epochs": 1}, history=("all", "1"))
    spent = epsilons(path)
    first, second, third = spent.pop(next(v for v in spent if v[:3] == "mlp" and "hist" not in v))
    assert first + 0.5 < second < third - 0.5 < 3 * first
    assert np.allclose([[first] * 3, *spent.values()], 2.99, atol=0.011)
    assert len(spent) == 2


@both
def test_a_resume_gives_the_same_model_and_epsilon(name, monkeypatch):
    write_table("t.csv")
    query = "SELECT status, log_loss, epsilon FROM results"
    whole = records(run("t.csv", name, settings={"epochs": 1}), query)
    fits, fit = iter(range(99)), networks.PrivateMLP.fit

    def fail_once(self, train, *rest):
        if len(train.y) >= 170 and next(fits) == 2:
            raise MemoryError
        fit(self, train, *rest)

    monkeypatch.setattr(networks.PrivateMLP, "fit", fail_once)
    path = run("t.csv", name, settings={"epochs": 1})
    assert records(path, query)[0]["status"] == "failed"
    lab = Lab("t.csv")
    assert lab.runner.resume(path, ResumeOverrides(retry_failed=True))
    assert records(lab.finish(), query) == whole


@pytest.mark.parametrize(
    "option", [("--preprocess", "stream"), ("--decision", "balanced"), ("--retrain", "drift")]
)
def test_a_plan_that_would_keep_more_is_refused(labconsole, option):
    reply = labconsole("run", "digits", "--models", "mlp-dp", *option)
    assert f"would not be private under {' '.join(option)}" in " ".join(reply.err.split())
    assert not Path("sessions").exists()
