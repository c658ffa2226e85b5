"""The answer and the console's line, for each shape of session."""

import pytest

from labconsole.metrics import ENERGY
from labconsole.results.cautions import winners
from labconsole.results.groups import contests_in
from labconsole.results.ranking import Standings
from labconsole.results.summary import answer, outcome_line, studied_model_lines
from labconsole.statistics.intervals import Verdict, paired_ratio, verdict_of
from tests.analysis.made_up import block_sums
from tests.analysis.test_standings import run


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


def told(runs):
    return answer(contests_in(runs))


def test_a_sure_winner_is_set_against_the_strongest_cheap_rival():
    runs = models(svm=(0.95, 100), mlp=(0.85, 90), imlp=(0.8, 10), knn=(0.7, 2), majority=(0.5, 1))
    won, sure, cost, cost_sure = told(runs)
    assert won.endswith(
        "svm has the highest balanced accuracy of 5 models: 0.950, 0.100 ahead of mlp."
    )
    assert sure.startswith("The lead is sure (95% paired bootstrap: a gap of 0.0")
    assert cost.startswith("svm takes 10.0 times the energy of imlp (100 J against 10.0 J)")
    assert cost_sure == "The gap in energy cannot be tested yet: run with --repeats 5."
    assert outcome_line(runs).endswith("of imlp, the best model at half its cost or less.")
    [studied] = studied_model_lines(contests_in(runs))
    assert studied.endswith("0.150 behind svm (sure by paired bootstrap), at 0.100× its energy.")


def test_a_tie_behind_a_sure_loser_is_explained():
    scores = {"a": (0.9, 0.901, 0.899), "b": (0.85, 0.851, 0.849), "c": (0.95, 0.6, 0.85)}
    runs = [
        run(model, balanced_accuracy=score, seed=seed)
        for model, own in scores.items()
        for seed, score in enumerate(own)
    ]
    assert told(runs)[1].endswith("though its smaller lead over b is steadier, and sure.")


def test_a_cheaper_model_that_ties_is_the_rival():
    runs = models(svm=(0.9, 100), mlp=(0.895, 80), knn=(0.7, 2))
    assert told(runs)[1].startswith("It is a tie with mlp (")
    assert "the cheapest model that ties with it" in told(runs)[2]
    assert outcome_line(runs).startswith("svm ties with mlp on d: balanced accuracy 0.900, 0.005")
    assert outcome_line(runs, 50) == "svm ties with mlp, 0.005 bal.acc ahead."


def test_a_winner_that_is_cheaper_than_those_it_ties_with_is_said_to_be():
    runs = models(imlp=(0.9, 10), svm=(0.895, 80), knn=(0.7, 2))
    assert told(runs)[2].startswith("imlp, the cheapest of those that tie, takes 5.00 times")
    runs = models(imlp=(0.9, 10), svm=(0.895, None), knn=(0.7, 2))
    assert told(runs)[2].startswith("imlp takes 5.00 times")


def test_a_tie_is_exact_only_if_all_of_it_is():
    runs = models(svm=(0.9, 100), knn=(0.9, 90), mlp=(0.895, 10))
    assert told(runs)[1].startswith("It is a tie with svm and mlp (95% paired bootstrap")
    assert outcome_line(runs).endswith("energy of mlp, the cheapest model that ties with it.")
    assert told(runs[:2])[1] == "It is an exact tie with svm."


def test_a_baseline_never_wins_by_costing_nothing():
    runs = models(imlp=(0.9, 10), mlp=(0.7, 30), majority=(0.5, 0.1))
    assert told(runs)[2].startswith("imlp also takes the least energy, baselines aside: 10.0 J")
    [sentence] = winners(Standings.of(runs), ENERGY)
    assert sentence.startswith("imlp has the lowest energy on d, baselines aside.")
    won, _, cost, _ = told(models(imlp=(0.4, 9), knn=(0.3, 2), majority=(0.5, 1)))
    assert "majority, a baseline that ignores the features, has the highest" in won
    assert "of imlp (1.00 J against 9.00 J), the best model that uses the features" in cost


def test_one_model_no_joules_and_no_run():
    assert told(models(imlp=(0.9, 10)))[0] == "On d, the balanced accuracy of imlp is 0.900."
    assert (
        outcome_line(models(imlp=(0.9, 10))) == "imlp on d: balanced accuracy 0.900, energy 10.0 J."
    )
    unmetered = " ".join(told(models(summed=False, imlp=(0.8, None), mlp=(0.9, None))))
    assert "mlp takes 2.00 times the time of imlp" in unmetered
    assert "The lead cannot be tested yet: run with --splits 5." in unmetered
    assert "energy" not in unmetered
    assert outcome_line([run("imlp", status="failed")]) == ""


def test_a_lead_on_some_datasets_says_how_far_it_reaches():
    def sure(leads, summed):
        pairs = (
            models(f"d{n}", summed, a=(0.7 + lead, 1), b=(0.7, 1)) for n, lead in enumerate(leads)
        )
        return told([each for pair in pairs for each in pair])[1]

    assert "sure on these datasets" in sure([0.2, 0.2], summed=True)
    uneven = [0.2] * 4 + [-0.01] * 2
    assert "but holds on only 4 of 6 datasets (sign test, p = 0.688)" in sure(uneven, summed=True)
    assert sure(uneven, summed=False).startswith("The lead is not sure: it holds on 4 of 6")


def test_a_dataset_that_a_model_lacks_is_left_out_and_counted():
    runs = [*models("d", False, a=(0.9, 1), b=(0.8, 1)), *models("e", False, b=(0.99, 1))]
    assert told(runs)[0].startswith("On d (leaving out 1 dataset without every model's result), a")


@pytest.mark.parametrize("delays", range(6))
def test_any_mix_of_tasks_and_protocols_takes_four_sentences_at_most(delays):
    pair = models(summed=False, a=(0.9, 5), b=(0.8, 1))
    runs = [each | {"dataset": "r", "task": "regression", "r2": -1e-5} for each in pair]
    runs += [each | {"protocol": "temporal", "delay": n} for n in range(delays) for each in pair]
    sentences = told(runs)
    assert 1 < len(sentences) <= 4
    assert ("R squared" in " ".join(sentences)) == (delays < 4)
    assert sentences[-1].endswith("more comparisons follow.") == (delays >= 4)


@pytest.mark.parametrize("width", [200, 118, 78, 40])
def test_the_line_fits_and_never_drops_the_label_from_energy(width):
    runs = models("drift", lightgbm=(0.95, 100), mlp=(0.85, 90), imlp=(0.8, 10))
    line = outcome_line([r | {"energy_source": "estimate", "generated": True} for r in runs], width)
    assert len(line) <= width
    assert line.startswith("lightgbm wins")
    assert "(sure" in line
    assert "0.100" in line
    assert ("energy" in line) == ("est" in line) == (width > 78)
    assert ("drift" in line) == ("generated" in line)


def test_commands_get_the_verdict_of_compare():
    slow, fast = [10, 20, 30, 40, 50], [9, 18.1, 27, 35.9, 45]  # only paired rounds tell these
    runs = [
        run(name, None, kind="measure", joules=joules, seconds=1.0, repeat=repeat)
        for name, own in (("old.py", slow), ("new.py", fast))
        for repeat, joules in enumerate(own)
    ]
    assert verdict_of(paired_ratio(fast, slow)) is Verdict.LOWER
    won, sure = told(runs)
    assert won == "new.py has the lowest energy: 27.0 J, and old.py takes 1.11 times as much."
    ratio = paired_ratio(slow, fast)
    assert sure == (
        "The lead is sure (95% t interval over rounds: "
        f"old.py takes {ratio.low:.2f} to {ratio.high:.2f} times as much)."
    )
