"""The manual's way from a timestamped CSV file to an answer, run as it is written."""

import re
import shlex
from datetime import date, timedelta
from pathlib import Path

from tests.experiment.timed import timed_rows
from tests.support import ROOT

PAGE = (ROOT / "docs" / "update-or-retrain.md").read_text()
# Serving takes a second for each variant, so fewer of them are run.
FEWER = {"imlp-plus,linear,": "", "always,every:4,growth:0.3,drift": "drift", "all,8": "8"}


def test_the_page(labconsole):
    x, y = timed_rows(700, classes=2)
    days = (date(2024, 1, 1) + timedelta(days=row // 10) for row in range(len(y)))
    lines = (f"{day},{a},{b},{label}" for day, (a, b), label in zip(days, x, y, strict=True))
    Path("bookings.csv").write_text("\n".join(["arrival,a,b,cancelled", *lines]))
    printed = {}
    for language, block in re.findall(r"```(sh|sql)\n(.*?)```", PAGE, re.DOTALL):
        for many, few in FEWER.items():
            block = block.replace(many, few)
        words = shlex.split(block.replace("\\\n", ""))[1:] if language == "sh" else None
        words = words or ["sql", block, "bookings.duckdb"]
        if words[0] != "report":  # which has tests of its own, and takes long
            reply = labconsole(*words)
            assert reply.status == 0, reply.err
            printed[words[0]] = reply.out
    assert "lightgbm-lean (retrain=drift, history=8)" in printed["advise"]
    assert "lightgbm-warm" in printed["run"]
