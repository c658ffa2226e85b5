"""What a whole report says of five models on seven datasets, some of it doubtful."""

import re

import numpy as np
import pytest

from labconsole import text
from labconsole.analysis.findings.topics import reference_note, scope
from labconsole.analysis.growth.curves import alike_for_like_variants
from labconsole.analysis.growth.trends import FASTER, LINEAR, UNCLEAR, Trend, trend_of
from labconsole.analysis.report import Report
from labconsole.analysis.tables.writers import to_markdown
from labconsole.data.sources.catalogue import TASKS
from labconsole.metrics import ACCURACY
from labconsole.notices.runs import Busy
from labconsole.results import wording
from labconsole.results.answer import answer
from labconsole.results.groups import compare
from labconsole.results.load import read_runs
from labconsole.results.notices import runs_named
from labconsole.results.options import ReportOptions
from labconsole.session.reading.reader import open_sessions
from tests.analysis.synthetic import SyntheticSession

# Each model's accuracy, and its training joules by segment. Inference adds 1 J.
MODELS = {
    "imlp": (0.85, 9),
    "imlp (window=5)": (0.851, 9),
    "imlp (window=20)": (0.851, 9),
    "xgboost": (0.9, [189, 193, 197, 201, 205, 209]),
    "linear": (0.8, 0.01),
}


def write_session(path):
    with SyntheticSession(path, "estimate") as made:
        for number, task in enumerate(TASKS[:7]):
            generated = number == 6
            name, task_id = ("drift", None) if generated else (f"d{number}", task.task_id)
            dataset = made.dataset(name, 6, task_id=task_id, generated=generated)
            for model, (accuracy, joules) in MODELS.items():
                busy = (model, number) in (("imlp", 0), ("xgboost", 1), ("linear", 1))
                mark = "under-sampled" if model == "linear" and number < 2 else None
                facts = {"loss": 1 - accuracy, "disturbed": busy, "mark": mark}
                run_id = made.run(dataset, model, accuracy - number / 100, joules, **facts)
                if busy:
                    made.warn(Busy(0.5 + number, "run"), run_id=run_id)
                    made.warn(Busy(0.3, "serving"), run_id=run_id)
        made.run(dataset, "xgboost", seed=1, status="failed", finished=1)
        made.run(dataset, "svm", status="failed", finished=0)
        made.run(dataset, "imlp", status="cancelled", finished=1)  # and done again, above
        made.warn(Busy(0.9, "idle"))
    return made.path


class Said:
    def __init__(self, path):
        with open_sessions([path]) as sessions:
            self.report = Report(sessions, ReportOptions(), None, lambda *_: None)
            self.sentences = answer(compare(read_runs(sessions)))
        self.frames = {table.name: table.frame for table in self.report.tables}
        self.tables = {table.name: to_markdown(table) for table in self.report.tables}
        self.findings = " ".join(line for _, own in self.report.findings() for line in own)
        self.warnings = self.frames["warnings"].groupby("kind")["message"].agg(list)


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    return Said(write_session(tmp_path_factory.mktemp("wording") / "s.duckdb"))


def test_one_answer_names_its_test_and_the_console_gives_the_same(said):
    assert said.report.answer() == said.sentences
    assert "xgboost" in said.sentences[0]
    assert "7 of 7 datasets (sign test, p = 0.016)" in said.findings


def test_what_cannot_be_tested_is_not_called_no(said):
    assert said.frames["pairwise"]["significant"].isna().all()
    row = "| xgboost | imlp | 7 / 0 / 0 | +1.00 | 0.016 | cannot be tested |"
    assert row in said.tables["pairwise"]
    assert "| no |" not in said.tables["pairwise"]
    assert "Friedman's test finds that the 5 models rank differently (p = 0.0001)" in said.findings
    assert "Nemenyi's test tells xgboost from imlp and linear" in said.findings
    assert "too few" not in said.findings


def test_a_refit_on_ever_more_rows_is_never_called_linear(said):
    rows = said.frames["scaling"].set_index("model")
    assert set(rows["shape"]) == {"linear"}
    assert rows["verdict"][["imlp", "xgboost", "linear"]].tolist() == [LINEAR, FASTER, UNCLEAR]
    assert "faster than linearly" in said.findings


@pytest.mark.parametrize(
    ("joules", "rows", "verdict"),
    [
        ([30, 12, 10, 11, 9, 10, 10, 9], [1] * 8, LINEAR),  # a costly first segment
        ([3, 20, 4, 30, 5, 8, 25, 6], [1] * 8, UNCLEAR),
        ([1, 2, 3, 3, 3, 3, 3, 3], [1, 2, 3, 3, 3, 3, 3, 3], LINEAR),  # a bounded history
        (range(1, 9), range(1, 9), FASTER),
        (range(1, 9), [1] * 8, FASTER),
        ([2, -1, 2, 2, 2], [1] * 5, UNCLEAR),  # net energy
    ],
)
def test_growth_is_judged_by_what_each_segment_costs(joules, rows, verdict):
    assert trend_of(np.cumsum(joules), list(rows)).verdict == verdict


def test_refits_at_only_some_segments_give_no_trend():
    fitted = [1, 0, 0, 1, 0, 0, 1, 0]
    joules = np.cumsum(np.where(fitted, np.arange(1, 9), 0.1))
    assert np.isnan(trend_of(joules, range(1, 9), fitted).rise)
    assert trend_of(np.cumsum([9, *[1] * 7]), [1] * 8, [1, *[0] * 7]).verdict == LINEAR


def test_like_variants_get_like_verdicts():
    trends = {
        "a": Trend(LINEAR, 1.2, 1.0, 1.45),
        "a (x=1)": Trend(UNCLEAR, 1.3, 1.0, 1.6),
        "a (x=2)": Trend(FASTER, 5, 4, 6),
        "b": Trend(LINEAR, 1.2, 1.0, 1.45),
    }
    found = alike_for_like_variants(trends, {name: name[0] for name in trends})
    assert [trend.verdict for trend in found.values()] == [UNCLEAR, UNCLEAR, FASTER, LINEAR]


def test_a_model_that_did_not_learn_in_the_study_is_no_triumph(said):
    for words in (said.findings, said.tables["study"], said.tables["study_by_task"]):
        assert "XGBoost and STG did not learn" in words
    assert "for xgboost (published" not in said.findings
    assert said.tables["study"].count("did not learn in the study") == 1


def test_netscore_is_explained_beside_each_of_its_rankings(said):
    for words in (said.findings, *map(said.tables.get, ("summary", "netscore_ba"))):
        assert "linear scores 6.72 times as much as xgboost, the most accurate model" in words
    assert "no bound as the loss nears 0" in said.tables["netscore_ll"]


def test_each_kind_of_doubt_is_one_entry_with_its_own_runs(said):
    [busy], [thin] = said.warnings["disturbed"], said.warnings["under-sampled"]
    by_kind = {warning.kind: warning for warning in said.report.warnings}
    [notice] = by_kind["disturbed"].notices
    assert notice.cores == ("0.30", "1.5")
    assert dict(notice.periods) == {"run": 3, "serving": 3, "idle": 0}
    assert busy.endswith("concerns 3 runs (imlp on d0; xgboost and linear on d1).")
    assert "net energy too low" in busy
    assert thin.endswith("2 runs (linear on d0 and d1).")
    assert by_kind["disturbed"].topic and by_kind["under-sampled"].topic
    assert not [kind for kind in said.warnings.index if "recorded" in kind]


def test_runs_are_named_with_their_seeds():
    cells = [("a", "d", 0), ("b", "d", 0), ("a", "e", 0), ("b", "e", 0), ("c", "e", 1)]
    runs = [dict(zip(("variant", "dataset", "seed"), cell, strict=True)) for cell in cells]
    assert runs_named(runs) == "5 runs (a and b on d and e, seed 0; c on e, seed 1)"


def test_a_failed_seed_is_marked_in_its_cell(said):
    row = r"| drift (generated) | 0.790 | 0.791 | 0.791 | 0.740 | **☆ 0.840 \[1 of 2 failed\]** |"
    assert row in said.tables["balanced_accuracy"]
    assert r" | **★ 0.870 \[1 of 8 failed\]** |" in said.tables["means"]
    assert "| svm | failed |" in said.tables["means"]
    assert said.frames["samples"]["unfinished"].sum() == 1


@pytest.mark.parametrize(
    "fault",
    [
        r"[-−][\d,.]+%",
        r"[-−]0(\.0+)?(?![\d.])",
        r"(?<![\d.,−])([\d.,]+×?) (to|and|against) \1(?![\d.,])",
        r"linear for linear",
        r"\bdrift\b(?! \(generated\)| are generated| \| generated)",
        r"\b(nan|inf)\b|\| None \|",
        r"\| Energy \(J\)",
    ],
)
def test_no_sentence_or_table_has_a_fault_of_wording(said, fault):
    texts = {"findings": said.findings, "answer": " ".join(said.report.answer()), **said.tables}
    del texts["machines"]
    assert {name: found[0] for name, own in texts.items() if (found := re.search(fault, own))} == {}


def test_the_heading_and_the_reference_are_explained(said):
    whole = said.report.comparison
    assert scope(whole) == "6 models (1 without a result) on 7 datasets (1 generated), 1 seed"
    assert "counted against imlp, the reference" in reference_note(whole)
    assert "drift" in set(said.frames["runs"]["dataset"])


def test_small_figures_keep_their_meaning():
    assert (text.score(-1e-5), text.number(-0.0), text.number(0.9999)) == ("0.000", "0", "1.00")
    assert wording.span(text.score, 0.0011, 0.0014) == "0.0011 to 0.0014"
    assert wording.gap(ACCURACY, -0.0004) == "0.0004"
    assert [wording.percent(share) for share in (0.9999, 1e-5)] == ["> 99.9%", "< 0.1%"]
