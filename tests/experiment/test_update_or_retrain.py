"""The manual's way from a timestamped CSV file to an answer, run as it is written."""

import re
import runpy
import shlex

from tests.support import ROOT

PAGE = (ROOT / "docs" / "how-to" / "update-or-retrain.md").read_text()
# Serving takes a second for each variant, so fewer of them are run.
FEWER = {"imlp-lean,": "", "always,growth:0.3,drift,once": "growth:0.3"}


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
    assert "lightgbm-lean (retrain=growth:0.3) is recommended" in printed["advise"]
    assert "booked.hour" in printed["datasets"]
    assert "labels at settled" in printed["run"]
    assert "lightgbm-warm" in printed["run"]
