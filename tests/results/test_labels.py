"""A shortened name keeps what tells it from the others."""

import pytest

from labconsole.results.labels import short_names

POLICIES = ["lightgbm-lean", *(f"lightgbm-lean (retrain={p})" for p in ("growth:0.3", "once"))]
SWEEP = [f"mlp (batch_size=512, lr={lr}, weight_decay=0.01)" for lr in (0.1, 0.01)]
COMMANDS = [f"python train.py --rate {rate} --epochs 100 --data all.csv" for rate in (0.1, 0.2)]
METERS = [f"imlp (window=5) [meter {meter}]" for meter in ("rapl", "estimate")]


@pytest.mark.parametrize(
    ("names", "width", "expected"),
    [
        (POLICIES, 40, POLICIES),
        (POLICIES, 26, ["lightgbm-lean", "lightgbm-lean (growth:0.3)", "lightgbm-lean (once)"]),
        (POLICIES, 30, ["lightgbm-lean", "lightgbm-lean (growth:0.3)", "lightgbm-lean (once)"]),
        (SWEEP, 20, ["mlp (lr=0.1, …)", "mlp (lr=0.01, …)"]),
        (COMMANDS, 20, ["python…0.1 --epochs…", "python…0.2 --epochs…"]),
        (METERS, 20, ["imlp (…) [rapl]", "imlp (…) [estimate]"]),
        (["a-very-long-name-of-a-model"], 16, ["a-very-lon…model"]),
    ],
)
def test_the_setting_that_differs_is_kept(names, width, expected):
    assert list(short_names(names, width).values()) == expected


@pytest.mark.parametrize("width", range(0, 60, 3))
def test_names_stay_distinct_at_any_width(width):
    names = [*POLICIES, *SWEEP, *COMMANDS, *METERS, "m (a=x)", "m (b=x)", "m (a=x) #2", ""]
    short = short_names(names, width)
    assert len(set(short.values())) == len(names)
    assert all(len(brief) <= len(name) for name, brief in short.items())
