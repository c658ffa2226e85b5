"""The manual's way from a timestamped CSV file to an answer, run as it is written."""

import re
import runpy
import shlex

from tests.support import ROOT

PAGE = (ROOT / "docs" / "how-to" / "update-or-retrain.md").read_text()
# Serving takes a second for each variant, so fewer of them are run.
FEWER = {"always,growth:0.3,drift,once": "growth:0.3"}


def test_the_page(labconsole):
    runpy.run_path(str(ROOT / "examples" / "make_bookings.py"), run_name="__main__")
    printed = {}
    for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL):
        for many, few in FEWER.items():
            block = block.replace(many, few)
        words = shlex.split(block.replace("\\\n", ""))[1:]
        if words[0] != "report":  # which has tests of its own, and takes long
            reply = labconsole(*words, *(["--verbose"] if words[0] == "run" else []))
            assert reply.status == 0, reply.err
            printed[words[0]] = " ".join(reply.out.split())
    # Both reach the floor, and their costs are so close that the clock decides their order.
    row = r"(imlp-lean|lightgbm-lean \S+) (recommended )?0\.\d+ (?:yes|within noise) (\S+)"
    rows = re.findall(row, printed["advise"])
    assert {name for name, _, _ in rows} == {"imlp-lean", "lightgbm-lean (retrain=growth:0.3)"}
    assert [bool(recommended) for _, recommended, _ in rows] == [True, False]
    assert float(rows[0][2]) <= float(rows[1][2])
    preview = "datasets bookings.csv --target cancelled --time booked --labelled-at settled"
    assert "booked.hour" in labconsole(*preview.split()).out
    assert "labels at settled" in printed["run"]
    assert "imlp-lean" in printed["run"]
