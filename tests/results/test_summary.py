"""The summary's fields for each shape of session, and one snapshot of its words."""

from functools import cache

import pytest

from labconsole.metrics import ACCURACY, ENERGY, LOG_LOSS, R2, TIME
from labconsole.results.answer import answer, leaders, studied_model_lines
from labconsole.results.differences import Method
from labconsole.results.gaps import missing_runs
from labconsole.results.groups import compare
from labconsole.results.ranking import Place, Ranking
from labconsole.results.summary import is_choice, summarise
from labconsole.statistics.intervals import paired_ratio, unpaired_ratio
from tests.analysis.synthetic import block_sums, error_sums
from tests.results.runs import run

MANY = 20_000  # So many rows rule out a gap that matters.
sums_of = cache(block_sums)


def models(dataset="d", summed=True, rows=1000, columns=(), **figures):
    """Make runs from each model's accuracy and joules."""
    shared = {"task": "classification", "segments": 5, "fits": 5, **dict(columns)}
    return [
        run(
            model,
            dataset,
            balanced_accuracy=score,
            joules=joules,
            seconds=number + 1.0,
            block_sums=[sums_of(score, rows, seed=number)] if summed else None,
            **{"retrain": None if model.startswith("imlp") else "always"} | shared,
        )
        for number, (model, (score, joules)) in enumerate(figures.items())
    ]


def summary_of(runs, metric=None):
    [summary] = summarise(compare(runs, metric))
    return summary


def labels(rows):
    return [row.label for row in rows]


FIVE = {
    "svm": (0.95, 100),
    "mlp": (0.85, 90),
    "imlp": (0.8, 10),
    "knn": (0.7, 2),
    "majority": (0.5, 1),
}


@pytest.mark.parametrize(
    ("figures", "choice", "rival", "cheaper"),
    [
        (FIVE, "svm", "mlp", "imlp"),
        ({"svm": (0.9, 100), "mlp": (0.7, 80), "knn": (0.6, 70)}, "svm", "mlp", "mlp"),
        ({"svm": (0.9, 100), "mlp": (0.895, 80), "knn": (0.7, 2)}, "mlp", "svm", "knn"),
        ({"svm": (0.9, 100), "knn": (0.9, 90), "mlp": (0.895, 10)}, "mlp", "knn", None),
        ({"knn": (0.9, 1), "mlp": (0.898, 2), "svm": (0.895, 9)}, "knn", "svm", None),
        ({"imlp": (0.9, 10), "mlp": (0.7, 30), "majority": (0.5, 0.1)}, "imlp", "mlp", None),
        ({"imlp": (0.9, 10), "svm": (0.895, None), "knn": (0.7, 2)}, "imlp", "svm", "knn"),
    ],
)
def test_the_choice_is_the_cheapest_that_ties_with_the_best(figures, choice, rival, cheaper):
    results = compare(models(**figures))
    [summary] = summarise(results)
    assert labels([summary.choice, summary.rival]) == [choice, rival]
    assert (summary.cheaper and summary.cheaper.label) == cheaper
    assert [row.label for row in results.rows if is_choice(results, row)] == [choice]


@pytest.mark.parametrize(
    ("score", "given", "choice", "level"),
    [
        (0.798, {"rows": MANY}, "cheap", True),
        (0.798, {}, "cheap", False),
        (0.8, {}, "cheap", False),  # Equal scores on few rows may still hide a gap.
        (0.72, {"rows": 100}, "best", False),
        (0.798, {"summed": False}, "best", False),
    ],
)
def test_as_well_as_needs_an_interval_that_rules_out_a_gap(score, given, choice, level):
    runs = models(best=(0.8, 10), cheap=(score, 1), **given)
    summary = summary_of(runs)
    pair = Ranking.between(*summary.ranking.rows, ACCURACY)
    assert not pair.weakest[1].differ
    assert (summary.choice.label, pair.is_level) == (choice, level)
    assert (Place.TIE in pair.places.values()) == (choice == "cheap")
    assert ("as well as" in " ".join(answer(compare(runs)))) == level


@pytest.mark.parametrize(
    ("figures", "choice"),
    [
        ({"imlp": (0.4, 9), "knn": (0.3, 2), "majority": (0.5, 1)}, None),
        ({"imlp": (0.504, 9), "majority": (0.5, 1)}, None),
        ({"majority": (0.5, 1)}, None),
        ({"imlp": (0.514, 9), "knn": (0.506, 2), "majority": (0.5, 1)}, "imlp"),
    ],
)
def test_nothing_that_ties_with_a_trivial_baseline_is_chosen(figures, choice):
    summary = summary_of(models(**figures))
    assert (summary.choice and summary.choice.label) == choice


def test_a_run_is_missing_until_it_is_made_good_or_withdrawn():
    def missing(*statuses, **columns):
        runs = [run("svm", status=status, **columns) for status in statuses]
        return [each.status for each in missing_runs(compare(runs))]

    assert missing("failed") == ["failed"]
    assert missing("failed", "queued") == ["queued"]
    assert missing("cancelled", attempts=1) == ["cancelled"]
    assert not missing("cancelled", attempts=0) + missing("failed", "done") + missing("excluded")
    assert answer(compare([run("svm", status="queued")])) == []


def test_another_metric_can_choose_the_winner():
    runs = [
        run("a", balanced_accuracy=0.9, log_loss=0.5),
        run("b", balanced_accuracy=0.8, log_loss=0.3),
    ]
    assert summary_of(runs).best.label == "a"
    assert summary_of(runs, LOG_LOSS.key).best.label == "b"
    assert summary_of(runs, R2).ranking.metric is ACCURACY


def test_one_model_no_joules_and_no_run():
    alone = summary_of(models(imlp=(0.9, 10)))
    assert (alone.choice.label, alone.rival, alone.cost) == ("imlp", None, ENERGY)
    unmetered = summary_of(models(summed=False, imlp=(0.8, None), mlp=(0.9, None)))
    assert (unmetered.cost, unmetered.rival.label) == (TIME, "imlp")
    assert unmetered.ranking.weakest[1].differ is None
    assert summarise(compare([run("imlp", status="failed")])) == []


def over_datasets(leads, summed):
    pairs = (models(f"d{n}", summed, a=(0.7 + lead, 1), b=(0.7, 1)) for n, lead in enumerate(leads))
    return [member for pair in pairs for member in pair]


UNEVEN = [0.2] * 4 + [-0.01] * 2


@pytest.mark.parametrize(
    ("leads", "summed", "expected"),
    [
        ([0.2] * 2, True, (True, Method.BOOTSTRAP, 2, 2)),
        ([0.2] * 6, False, (True, Method.SIGN, 6, 6)),
        (UNEVEN, True, (True, Method.BOOTSTRAP, 4, 6)),
        (UNEVEN, False, (None, None, 4, 6)),
    ],
)
def test_a_lead_on_some_datasets_says_how_far_it_reaches(leads, summed, expected):
    _, test = summary_of(over_datasets(leads, summed)).ranking.weakest
    assert (test.differ, test.method, test.agreeing, test.datasets) == expected


def test_a_dataset_that_a_model_lacks_is_left_out_and_counted():
    summary = summary_of(
        [*models("d", False, a=(0.9, 1), b=(0.8, 1)), *models("e", False, b=(0.99, 1))]
    )
    assert (summary.best.label, list(summary.best.datasets)) == ("a", ["d"])
    assert summary.group.datasets_left_out == 1


@pytest.mark.parametrize("delays", range(6))
def test_any_mix_of_tasks_and_protocols_takes_four_entries_at_most(delays):
    pair = models(summed=False, a=(0.9, 5), b=(0.8, 1))
    runs = [each | {"dataset": "r", "task": "regression", "r2": -1e-5} for each in pair]
    runs += [each | {"protocol": "temporal", "delay": n} for n in range(delays) for each in pair]
    summaries = summarise(compare(runs))
    assert [s.ranking.metric for s in summaries] == [ACCURACY] * delays + [R2]
    assert 1 < len(said := answer(compare(runs))) <= 4
    assert ("R squared" in " ".join(said)) == (delays < 4)


SLOW, FAST = [10, 20, 30, 40, 50], [9, 18.1, 27, 35.9, 45]  # Only paired rounds tell these apart.


def commands(fast=FAST, session="one"):
    return [
        run(name, None, kind="measure", joules=joules, seconds=1.0, repeat=repeat, session=file)
        for name, file, rounds in (("old.py", "one", SLOW), ("new.py", session, fast))
        for repeat, joules in enumerate(rounds)
    ]


def test_commands_are_paired_by_round_unless_their_sessions_differ():
    for runs, differ, ratio in (
        (commands(), True, paired_ratio(SLOW, FAST)),
        (commands(FAST[:4]), True, paired_ratio(SLOW, FAST[:4])),
        (commands(session="other"), False, unpaired_ratio(SLOW, FAST)),
    ):
        summary = summary_of(runs)
        _, test = summary.ranking.weakest
        assert (summary.best.label, test.differ, test.ratio) == ("new.py", differ, ratio)


def changed(runs, *changes):
    return [each | change for each, change in zip(runs, changes, strict=True)]


def policy(retrain, history="all", fits=8, name="lightgbm", segments=17, **summary):
    """Make a run under this policy, and one as good that is retrained every time."""
    about = {"target": "occupancy", "source": "/data/rooms.csv", **summary}
    given = {"protocol": "temporal", "segments": segments, "summary": about}
    pair = models("rooms", rows=MANY, columns=given, lightgbm=(0.966, 34), cheap=(0.9655, 12))
    words = [f"retrain={retrain}"] * (retrain != "always") + [f"history={history}"] * (
        history != "all"
    )
    variant = f"lightgbm ({', '.join(words)})" if name == "lightgbm" else name
    cheap = {"model": name.split()[0], "variant": variant, "retrain": retrain, "history": history}
    return changed(pair, {"fits": segments}, cheap | {"fits": fits})


def repeated(runs, *noises):
    return [
        each | {"repeat": n, "uid": f"{each.uid}{n}", "joules": each["joules"] * noise}
        for each in runs
        for n, noise in enumerate(noises)
    ]


def regressors(**columns):
    return [
        run(model, "houses", task="regression", r2=r2, rmse=error, mae=0.8 * error, joules=joules)
        | {"block_sums": [error_sums(r2, 1000, MANY, seed)], "retrain": retrain, **columns}
        for seed, (model, r2, joules, retrain) in enumerate(
            [("lightgbm", 0.841, 50, "always"), ("imlp", 0.84, 4, None)]
        )
        for error in [1000 * (1 - r2) ** 0.5]
    ]


def sessions():
    day, level = {"period": "day"}, models(rows=MANY, mlp=(0.9, 80), imlp=(0.899, 10))
    seeds = {"a": (0.9, 0.901, 0.899), "b": (0.897, 0.898, 0.896), "c": (0.95, 0.85, 0.885)}
    rare = {"summary": {"class_counts": [5025, 75]}}
    return {
        "growth": policy("growth:0.3", **day),
        "every 4 weeks": policy("every:4", fits=5, period="week"),
        "drift, with months that have no rows": policy(
            "drift", fits=3, period="month", span_seconds=730 * 86_400
        ),
        "drift that never came": policy("drift", fits=1, period="6h"),
        "once": policy("once", fits=1, period="hour"),
        "a window": policy("always", "5", fits=17, **day),
        "a window of quarter hours": policy("every:2", "8", fits=9, period="15min"),
        "dates without periods": policy("growth:0.5", span_seconds=40 * 86_400),
        "dates without periods, and a window": policy("always", "4", 17, span_seconds=40 * 86_400),
        "growth, with a window": policy("growth:1", "3", fits=5, **day),
        "no time": policy("every:3", "1", fits=6, segment_sizes=[500] * 17),
        "a sweep": policy("drift", name="svm (C=2, retrain=drift, threads=2)", **day),
        "a renamed variant": policy("every:2", name="mine", fits=9, **day),
        "an incremental model": policy(None, name="imlp", fits=17, **day),
        "holdout, estimated": models(
            "drift",
            columns={"energy_source": "estimate", "generated": True},
            **FIVE,
        ),
        "one segment": [each | {"segments": 1, "fits": 1} for each in level],
        "a scenario": [each | {"scenario": "class:2"} for each in level],
        "a tie on few rows": models(svm=(0.9, 80), imlp=(0.895, 10), knn=(0.7, 2)),
        "far behind, on few rows": models(rows=100, svm=(0.78, 9), mlp=(0.76, 20), knn=(0.7, 2)),
        "a tie, and one far behind": [*level, *models(summed=False, knn=(0.85, 2))],
        "far behind, untested": models(summed=False, svm=(0.9, 80), knn=(0.7, 2)),
        "seeds, with a tie behind a sure loser": [
            run(
                model,
                balanced_accuracy=score,
                seed=seed,
                joules=10 - ord(model) % 8,
                kind="measure",
            )
            for model, scores in seeds.items()
            for seed, score in enumerate(scores)
        ],
        "regression": regressors(),
        "--metric mae": regressors(metric="mae"),
        "a worse log loss": [
            each
            | {"seed": seed, "log_loss": loss + seed / 1000, "block_sums": None}
            | {"balanced_accuracy": each["balanced_accuracy"] + seed / 1000}
            for each, loss in zip(level, (0.2, 0.45), strict=True)
            for seed in range(5)
        ],
        "slower serving": changed(
            level, *({"serving": [{"batch": 1, "latency_median": s}]} for s in (1e-4, 4e-4))
        ),
        "energies too close": changed(level, {"joules": 10.8}, {}),
        "energies that tie over repeats": repeated(changed(level, {"joules": 13}, {}), 0.7, 1, 1.3),
        "an estimate that depends on watts": [
            each | {"energy_source": "estimate", "cpu_seconds": each["joules"] / 10}
            for each in changed(level, {"joules": 20, "busy_cores": 8}, {"busy_cores": 1})
        ],
        "no meter": [each | {"joules": None, "energy_source": "none"} for each in level],
        "two meters": changed(level, {"energy_source": "estimate"}, {}),
        "a tie without energy": models(imlp=(0.9, 10), svm=(0.895, None), knn=(0.7, 2)),
        "a private rival": changed(models(mlp=(0.9, 9), private=(0.8, 30)), {}, {"epsilon": 3.0}),
        "private models": changed(
            models(loose=(0.9, 9), strict=(0.8, 9)), {"epsilon": 8.0}, {"epsilon": 1.0}
        ),
        "a baseline wins": models(imlp=(0.4, 9), knn=(0.3, 2), majority=(0.5, 1)),
        "a baseline is near": models(rows=100, imlp=(0.56, 9), majority=(0.5, 1)),
        "a cheaper tie is worse than chance": changed(level, {"auc_roc": 0.9}, {"auc_roc": 0.4}),
        "only a baseline": models(majority=(0.5, 1)),
        "a perfect score": models(svm=(1.0, 9), knn=(0.9, 20)),
        "one model": models(imlp=(0.9, 10)),
        "failed and unfinished": [
            *level,
            run("svm", status="failed"),
            run("mlp", status="failed", seed=1),
            run("knn", status="queued"),
        ],
        "all failed": [run("svm", status="failed"), run("knn", status="failed")],
        "a dataset is left out": over_datasets(UNEVEN, summed=True)[:-1],
        "a rare class decides the mean": [
            each | rare for each in over_datasets([0.25] + [-0.02] * 5, summed=True)
        ],
        "several datasets, untested": over_datasets(UNEVEN, summed=False),
        "two tasks": [*level, *regressors()],
        "commands": commands(),
        "commands that tie": commands(session="other"),
        "one command": commands()[:1],
    }


def test_the_words(request):
    """`words.txt` is the snapshot. After a deliberate change, copy the new text into it."""
    lines = []
    for name, runs in sessions().items():
        results = compare(runs)
        lines += [f"# {name}", *(said := answer(results)), ""]
        assert len(said) <= 4
        assert not {"tie", "ties", "ahead"} & set(" ".join(said).split())
    for name in ("holdout, estimated", "far behind, on few rows", "a tie on few rows", "commands"):
        results = compare(sessions()[name])
        lines += [f"# in detail: {name}", *studied_model_lines(summarise(results))]
        lines += [*leaders(results.groups, ACCURACY), *leaders(results.groups, ENERGY), ""]
    snapshot = request.path.parent / "words.txt"
    assert "\n".join(lines) == snapshot.read_text(encoding="utf-8")


@pytest.mark.parametrize(("auc", "choice"), [(0.6, "cheap"), (0.45, "middle")])
def test_a_model_worse_than_chance_is_never_the_cheapest_that_ties(auc, choice):
    figures = {"a": (0.7, 100), "middle": (0.65, 10), "cheap": (auc, 1)}
    runs = [
        run(model, task="classification", balanced_accuracy=0.5, auc_roc=area, joules=joules)
        for model, (area, joules) in figures.items()
    ]
    assert summary_of(runs).choice.label == choice
