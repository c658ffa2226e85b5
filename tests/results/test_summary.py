"""The summary's fields for each shape of session, and one snapshot of its words."""

import pytest

from labconsole.metrics import ACCURACY, ENERGY, LOG_LOSS, R2, TIME
from labconsole.results.answer import answer, answer_line, leaders, studied_model_lines
from labconsole.results.differences import Method
from labconsole.results.groups import compare
from labconsole.results.summary import RivalReason, summarise
from labconsole.statistics.intervals import paired_ratio, unpaired_ratio
from tests.analysis.synthetic import block_sums
from tests.results.runs import run


def models(dataset="d", summed=True, **figures):
    """From each model's accuracy and joules."""
    return [
        run(
            model,
            dataset,
            task="classification",
            balanced_accuracy=score,
            joules=joules,
            seconds=number + 1.0,
            block_sums=[block_sums(score, seed=number)] if summed else None,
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
    ("figures", "winner", "tied", "rival", "reason"),
    [
        (FIVE, "svm", [], "imlp", RivalReason.CHEAP),
        (
            {"svm": (0.9, 100), "mlp": (0.7, 80), "knn": (0.6, 70)},
            "svm",
            [],
            "mlp",
            RivalReason.CHEAPER,
        ),
        (
            {"svm": (0.9, 100), "mlp": (0.895, 80), "knn": (0.7, 2)},
            "svm",
            ["mlp"],
            "mlp",
            RivalReason.TIED,
        ),
        (
            {"svm": (0.9, 100), "knn": (0.9, 90), "mlp": (0.895, 10)},
            "knn",
            ["svm", "mlp"],
            "mlp",
            RivalReason.TIED,
        ),
        (
            {"imlp": (0.9, 10), "mlp": (0.7, 30), "majority": (0.5, 0.1)},
            "imlp",
            [],
            "mlp",
            RivalReason.NEXT_CHEAPEST,
        ),
        (
            {"imlp": (0.4, 9), "knn": (0.3, 2), "majority": (0.5, 1)},
            "majority",
            [],
            "imlp",
            RivalReason.LEARNS,
        ),
    ],
)
def test_the_winner_is_set_against_the_strongest_cheap_rival(figures, winner, tied, rival, reason):
    summary = summary_of(models(**figures))
    assert (summary.winner.label, labels(summary.ranking.tied)) == (winner, tied)
    assert (summary.cost_rival.label, summary.rival_reason) == (rival, reason)
    assert summary.ranking.weakest[1].method is Method.BOOTSTRAP
    assert summary.cost_ranking.weakest[1].differ is None


def test_a_winner_is_the_cheapest_of_its_tie_only_if_all_of_those_have_a_cost():
    for joules, cheapest in ((80, True), (None, False), (5, False)):
        summary = summary_of(models(imlp=(0.9, 10), svm=(0.895, joules), knn=(0.7, 2)))
        assert summary.is_cheapest_of_its_tie is cheapest


def test_another_metric_can_choose_the_winner():
    runs = [
        run("a", balanced_accuracy=0.9, log_loss=0.5),
        run("b", balanced_accuracy=0.8, log_loss=0.3),
    ]
    assert summary_of(runs).winner.label == "a"
    assert summary_of(runs, LOG_LOSS.key).winner.label == "b"
    assert summary_of(runs, R2).ranking.metric is ACCURACY


def test_one_model_no_joules_and_no_run():
    alone = summary_of(models(imlp=(0.9, 10)))
    assert (alone.ranking.runner_up, alone.cost_rival, alone.cost) == (None, None, ENERGY)
    unmetered = summary_of(models(summed=False, imlp=(0.8, None), mlp=(0.9, None)))
    assert (unmetered.cost, unmetered.cost_rival.label) == (TIME, "imlp")
    assert unmetered.ranking.weakest[1].differ is None
    assert "energy" not in " ".join(answer([unmetered]))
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
    assert (summary.winner.label, list(summary.winner.datasets)) == ("a", ["d"])
    assert summary.group.datasets_left_out == 1


@pytest.mark.parametrize("delays", range(6))
def test_any_mix_of_tasks_and_protocols_takes_four_sentences_at_most(delays):
    pair = models(summed=False, a=(0.9, 5), b=(0.8, 1))
    runs = [each | {"dataset": "r", "task": "regression", "r2": -1e-5} for each in pair]
    runs += [each | {"protocol": "temporal", "delay": n} for n in range(delays) for each in pair]
    summaries = summarise(compare(runs))
    assert [s.ranking.metric for s in summaries] == [ACCURACY] * delays + [R2]
    assert 1 < len(answer(summaries)) <= 4
    assert ("R squared" in " ".join(answer(summaries))) == (delays < 4)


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
        assert (summary.winner.label, test.differ, test.ratio) == ("new.py", differ, ratio)


def test_the_words(request):
    """`words.txt` is the snapshot. After a deliberate change, copy the new text into it."""
    scores = {"a": (0.9, 0.901, 0.899), "b": (0.85, 0.851, 0.849), "c": (0.95, 0.6, 0.85)}
    sessions = {
        "a sure winner": [
            each | {"energy_source": "estimate", "generated": True}
            for each in models("drift", **FIVE)
        ],
        "a tie": models(imlp=(0.9, 10), svm=(0.895, 80), knn=(0.7, 2)),
        "an exact tie": models(svm=(0.9, 100), knn=(0.9, 90)),
        "a tie behind a sure loser": [
            run(model, balanced_accuracy=score, seed=seed)
            for model, seeds in scores.items()
            for seed, score in enumerate(seeds)
        ],
        "the winner is cheapest": models(imlp=(0.9, 10), mlp=(0.7, 30), majority=(0.5, 0.1)),
        "a baseline wins": models(imlp=(0.4, 9), knn=(0.3, 2), majority=(0.5, 1)),
        "one model": models(imlp=(0.9, 10)),
        "sure on these datasets": over_datasets(UNEVEN, summed=True)[:-1],
        "not sure": over_datasets(UNEVEN, summed=False),
        "commands": commands(),
    }
    lines = []
    for name, runs in sessions.items():
        results = compare(runs)
        summaries = summarise(results)
        lines += [
            f"# {name}",
            *answer(summaries),
            answer_line(summaries),
            answer_line(summaries, 0),
        ]
        lines += [*studied_model_lines(summaries), *leaders(results.groups, ENERGY), ""]
    assert "\n".join(lines) == (request.path.parent / "words.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize(("auc", "rival"), [(0.6, "cheap"), (0.45, "middle")])
def test_a_model_worse_than_chance_is_never_the_cheapest_that_ties(auc, rival):
    figures = {"a": (0.7, 100), "middle": (0.65, 10), "cheap": (auc, 1)}
    runs = [
        run(model, task="classification", balanced_accuracy=0.5, auc_roc=area, joules=joules)
        for model, (area, joules) in figures.items()
    ]
    summary = summary_of(runs)
    assert (summary.cost_rival.label, summary.rival_reason) == (rival, RivalReason.TIED)
    alone = summary_of([runs[0] | {"auc_roc": auc, "joules": 0.1}, runs[1]])
    assert alone.is_cheapest_of_its_tie == (auc > 0.5)
