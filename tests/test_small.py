"""These tests run commands while the libraries that `make small` leaves out are hidden."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from labconsole.libraries import OPTIONAL
from tests.support import ROOT, column

# As `sitecustomize`, this hides them from the helper processes too.
HIDING = f"""
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in {set(OPTIONAL)} else find(name, *rest)
"""
# One process runs every line, since starting one for each takes most of the time.
RUNNING = """
import json, shlex, sys
from click.testing import CliRunner
import labconsole
from labconsole.cli.main import main

with labconsole.record("own.duckdb", meter="estimate"):
    sum(range(1000))
replies = []
for line in sys.argv[1:]:
    with CliRunner().isolation() as (out, err, _):
        try:
            main(shlex.split(line))
        except SystemExit as end:
            sys.stdout.flush(), sys.stderr.flush()
            replies.append([end.code, out.getvalue().decode(), err.getvalue().decode()])
print(json.dumps(replies))
"""
REFUSED = {
    "": "textual",
    "run past.csv --models imlp": "torch",
    "run past.csv --models xgboost": "xgboost",
    "run past.csv --models catboost": "catboost",
    "tune past.csv --model lightgbm": "optuna",
    "report s.duckdb --out report": "(matplotlib|jinja2|pylatexenc)",
}


def in_a_small_install(*lines):
    Path("hiding").mkdir()
    Path("hiding/sitecustomize.py").write_text(HIDING)
    environment = os.environ | {"PYTHONPATH": f"{Path('hiding').resolve()}{os.pathsep}{ROOT}"}
    printed = subprocess.check_output([sys.executable, "-c", RUNNING, *lines], env=environment)
    return dict(zip(lines, json.loads(printed), strict=True))


def write_days(path, days):
    rows = (f"2024-01-{day:02d},{row % 7},{'ab'[row % 7 > 3]}" for day in days for row in range(40))
    Path(path).write_text("\n".join(["day,x,label", *rows]))


def test_the_group_is_the_dependencies_less_the_optional_ones():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = [
        requirement
        for requirement in project["project"]["dependencies"]
        if re.match(r"[\w-]+", requirement)[0].replace("-", "_") not in OPTIONAL
    ]
    assert project["dependency-groups"]["small"] == needed


def test_the_nightly_job_and_measuring_work_and_the_rest_says_what_to_install():
    write_days("past.csv", range(1, 5))
    write_days("new.csv", [5])
    models, data = ("imlp-lean", "lightgbm-lean"), "past.csv --time day --period day --target label"
    steps = (
        "deploy s.duckdb --model {0} --out {0}",
        "predict {0} new.csv",
        "update {0} new.csv --meter estimate",
        "status {0}",
    )
    query = "sql 'SELECT count(DISTINCT session) FROM results' m.duckdb c.duckdb own.duckdb"
    working = [
        f"run {data} --models {','.join(models)} --meter estimate --session s.duckdb",
        *(step.format(model) for model in models for step in steps),
        "measure --meter estimate --session m.duckdb -- true",
        "compare --meter estimate --repeats 2 --session c.duckdb true pwd",
        query,
    ]
    replies = in_a_small_install(*working, *REFUSED)
    assert {line: replies[line] for line in working if replies[line][0]} == {}
    assert column("s.duckdb", "SELECT status FROM results") == ["done", "done"]
    for model in models:
        assert len(replies[f"predict {model} new.csv"][1].splitlines()) > 40
        assert "2024-01-05" in replies[f"status {model}"][1]
    assert "3" in replies[query][1].split()
    for line, package in REFUSED.items():
        status, _, said = replies[line]
        assert status == 2
        assert re.fullmatch(rf".*needs the package {package},.*pip install.*\n", said)
    assert not Path("sessions").exists()
