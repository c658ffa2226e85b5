"""What is decided about a user's file that comes with no options, and what is asked."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labconsole.data.loading import load_stream, load_streams
from labconsole.data.options import DataOptions, TimeRules
from labconsole.data.streams.splitting import segment_sizes
from labconsole.errors import LabError, Undecided, as_flags
from labconsole.notices.data import DatesIgnored, TargetLeaks

ROWS = 1_500


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    """Shuffled rows whose last column, `kind`, depends on `a`."""
    frame = pd.DataFrame(rng.normal(size=(ROWS, 3)).round(3), columns=list("abc"))
    return frame.assign(kind=np.where(frame.a + rng.normal(size=ROWS) > 0, "yes", "no"))


def before(frame, **columns):
    return pd.concat([pd.DataFrame(columns, index=frame.index), frame], axis=1)


def stream_of(frame, **options):
    frame.to_csv("rows.csv", index=False)
    return load_stream("rows.csv", DataOptions(**options))


def summary_of(frame, **options):
    """Also checks that the stored decisions, given as options, load the same stream."""
    stream = stream_of(frame, **options)
    again = load_stream("rows.csv", DataOptions(**options | stream.summary.decided))
    assert again.summary.fingerprint == stream.summary.fingerprint
    assert again.summary.segment_sizes == stream.summary.segment_sizes
    np.testing.assert_array_equal(again.y, stream.y)
    return stream.summary


def answers_to(frame, **options):
    """Also checks that each answer settles the question."""
    with pytest.raises(Undecided) as caught:
        stream_of(frame, **options)
    answers = [answer for _, answer in caught.value.answers]
    for answer in answers:
        stream_of(frame, **options | answer)
        assert as_flags(answer) in str(caught.value)
    return answers


HOURS = pd.date_range("2024-01-01", periods=ROWS, freq="h")


@pytest.mark.parametrize(
    "times",
    [
        HOURS,
        HOURS[::-1],
        HOURS.strftime("%d.%m.%Y"),
        pd.date_range("2024-01-01", periods=ROWS, freq="10min").strftime("%d %b %Y %H:%M"),
        np.tile(HOURS[:100], ROWS // 100),
    ],
    ids=["oldest first", "newest first", "days", "words", "by shop"],
)
def test_dates_in_order_are_the_time(table, rng, times):
    born = rng.permutation(HOURS)
    summary = summary_of(before(table, registered=born, placed=times))
    assert (summary.protocol, summary.time, summary.test_rows) == ("temporal", "placed", 0)


def test_a_column_named_as_the_time_is_sorted_by_and_other_dates_get_a_warning(table, rng):
    assert summary_of(before(table, Date=rng.permutation(HOURS))).time == "Date"
    assert summary_of(before(table, timestamp=1_700_000_000 + 60 * np.arange(ROWS))).time
    summary = summary_of(before(table, joined=rng.permutation(HOURS)))
    assert (summary.protocol, summary.warnings[0]) == ("holdout", DatesIgnored("joined"))


def test_a_spreadsheets_day_numbers_are_dates_if_the_name_says_so(table, rng):
    days = 45_292 + np.arange(ROWS) / 24
    dated = summary_of(before(table, sold_at=HOURS), period="week")
    numbered = summary_of(before(table, sold_at=days.round(8)), period="week")
    assert (numbered.time_span, numbered.fingerprint) == (dated.time_span, dated.fingerprint)
    assert summary_of(before(table, order_date=rng.permutation(days))).time == "order_date"
    assert summary_of(before(table, time=rng.permutation(days))).protocol == "holdout"


def test_a_newest_first_file_is_learnt_oldest_first(table):
    dated = before(table, placed=HOURS)
    newest_first = stream_of(dated[::-1], protocol="temporal")
    np.testing.assert_array_equal(newest_first.y, stream_of(dated, time="placed").y)


def test_a_small_dated_file_has_several_segments_and_a_period_needs_no_time(table):
    dated = before(table, placed=HOURS)
    assert len(summary_of(dated[:200]).segment_sizes) == 10
    assert len(summary_of(dated, period="week").segment_sizes) == 9
    with pytest.raises(LabError, match="--time"):
        stream_of(table, period="week")


@pytest.mark.parametrize(
    "options", [{"protocol": "holdout"}, {"order": "original"}, {"test_size": 0.2}, {"study": True}]
)
def test_a_given_option_keeps_the_holdout(table, options):
    assert summary_of(before(table, placed=HOURS), **options).protocol == "holdout"
    runs = table.assign(kind=np.arange(ROWS) // 40 % 2)
    assert summary_of(runs, **options).protocol == "holdout"


def test_alike_neighbours_without_a_time_are_asked_about(table, rng):
    protocols = [{"protocol": "temporal"}, {"order": "shuffled"}]
    assert answers_to(table.assign(kind=np.arange(ROWS) // 40 % 2)) == protocols
    assert len(load_streams("rows.csv", DataOptions(), splits=range(2))) == 2
    assert answers_to(table.assign(kind=rng.normal(size=ROWS).cumsum())) == protocols
    assert answers_to(before(table, week=np.arange(ROWS) // 100)) == protocols


def test_a_file_that_is_sorted_by_its_target_is_shuffled(table, rng):
    assert summary_of(table).order == "original"
    assert summary_of(table.sort_values("kind")).order == "shuffled"
    halves = pd.concat([table[:1000].sort_values("kind"), table[1000:].sort_values("kind")])
    assert summary_of(halves).order == "shuffled"
    assert summary_of(table.assign(kind=-np.sort(rng.normal(size=ROWS)))).order == "shuffled"
    assert summary_of(table.sort_values("kind"), order="original").order == "original"


@pytest.mark.parametrize("name", ["class", "Label", "TARGET", "class_label"])
def test_the_one_column_with_a_targets_name_is_the_target(table, name):
    first = table.rename(columns={"kind": name})[[name, "a", "b", "c"]]
    assert summary_of(first).target == name
    assert summary_of(first, study=True).target == "c"


def test_weaker_hints_at_the_target_are_asked_about(table, rng):
    flags = rng.integers(0, 2, ROWS)
    assert answers_to(before(table, Survived=flags)) == [{"target": "Survived"}, {"target": "kind"}]
    assert len(answers_to(before(table, label=flags, target=rng.permutation(flags)))) == 3
    assert {"target": "kind"} in answers_to(table.assign(id=range(ROWS)))
    assert summary_of(before(table, x=table.b * 2, y=table.c * 2)).target == "kind"


@pytest.mark.parametrize(("options", "target"), [({}, "l1"), ({"target": "l2"}, "l2")])
def test_declared_labels_are_never_features(rng, options, target):
    rows = "\n".join(f"{a},{b},{rng.normal():.3f}" for a, b in rng.integers(0, 2, (200, 2)))
    header = "@relation 'm: -C 2'\n@attribute l1 {0,1}\n@attribute l2 {0,1}\n@attribute x numeric"
    Path("m.arff").write_text(f"{header}\n@data\n{rows}\n")
    summary = load_stream("m.arff", DataOptions(**options)).summary
    assert (summary.target, summary.numeric_columns) == (target, ("x",))
    assert not summary.categorical_columns


def test_whole_numbers_are_quantities_or_codes_by_their_rows(table, rng):
    ages = (45 + 9 * table.a + 2 * rng.normal(size=ROWS)).round()
    assert summary_of(table.assign(kind=ages)).task == "regression"
    assert summary_of(table.assign(kind=rng.poisson(9, ROWS))).task == "regression"
    codes = rng.integers(0, 26, ROWS)
    centres = rng.normal(size=(26, 3))[codes] * 2 + rng.normal(size=(ROWS, 3))
    assert summary_of(pd.DataFrame(centres, columns=list("abc")).assign(kind=codes)).class_names
    tasks = [{"task": "regression"}, {"task": "classification"}]
    assert answers_to(table.assign(kind=codes * 7)) == tasks
    assert summary_of(table.assign(kind=ages), study=True).task == "classification"


def test_numbers_with_a_stray_word_are_no_classes(table):
    words = table.assign(kind=["broken", *((table.a + table.b)[1:] * 9).round().astype(int)])
    assert answers_to(words) == [{"missing_label": ("broken",)}, {"task": "classification"}]
    summary = summary_of(words, missing_label=("broken",))
    assert (summary.task, summary.dropped_rows) == ("regression", 1)


@pytest.mark.parametrize("name", ["counter", "step", "CustomerID", "handed", "patient"])
def test_counters_and_ids_are_left_out_unless_kept(table, rng, name):
    values = {
        "counter": np.arange(1, ROWS + 1),
        "step": rng.permutation(ROWS) * 4,
        "CustomerID": rng.choice(10**9, ROWS, replace=False),
        "patient": np.where(np.arange(ROWS) == 7, np.nan, rng.integers(1, 10**4, ROWS).cumsum()),
        "handed": rng.choice(3 * ROWS, ROWS, replace=False),
    }
    frame = before(table, **{name: values[name]}, income=rng.integers(0, 10**6, ROWS))
    assert summary_of(frame).left_out_columns == (name,)
    assert name in summary_of(frame, keep=(name,)).numeric_columns
    assert name in summary_of(frame, study=True).numeric_columns


def test_keep_takes_an_id_of_text(table):
    frame = before(table, code=[f"c{row}" for row in range(ROWS)])
    assert summary_of(frame).left_out_columns == ("code",)
    assert summary_of(frame, keep=("code",)).categorical_columns == ("code",)


@pytest.mark.parametrize("name", ["labelled_at", "LabeledAt", "label_time"])
def test_the_time_of_a_label_is_never_a_feature(table, name):
    frame = table.assign(**{name: HOURS + pd.Timedelta(days=1)})
    summary = summary_of(frame)
    assert (summary.target, summary.time, summary.left_out_columns) == ("kind", None, (name,))
    summary = summary_of(before(frame, placed=HOURS))
    assert summary.decided["labelled_at"] == name
    assert sum(name in line for line in summary.decisions) == 1
    assert not any(name in column for column in summary.derived_columns)


def test_a_copy_of_the_target_is_asked_about_and_a_strong_column_is_not(table):
    answers = [{"drop": ("copy",)}, {"keep": ("copy",)}]
    is_yes = table.kind == "yes"
    for copy in ("is " + table.kind, is_yes * 7, np.where(is_yes, "refunded", None)):
        assert answers_to(before(table, copy=copy)) == answers
    price = np.exp(table.a + table.b)
    assert answers_to(before(table.assign(kind=price), copy=(-np.log(price)).round(4))) == answers
    strong = summary_of(table.assign(kind=table.a.round(1) > 0, a=table.a.round(1)))
    assert strong.warnings == (TargetLeaks(("a",), "class"),)


def test_equal_rows_stay_on_one_side_unless_the_table_is_coarse(table, rng):
    def shared_rows(frame, **options):
        stream = stream_of(frame, preprocess="stream", **options)
        return len({row.tobytes() for row in stream.x} & {row.tobytes() for row in stream.x_test})

    thrice = pd.concat([table] * 3).sample(frac=1, random_state=0)
    assert shared_rows(thrice) == 0
    assert shared_rows(thrice, study=True) > 400
    assert summary_of(thrice).test_rows == pytest.approx(0.15 * 3 * ROWS, rel=0.01)
    assert shared_rows(table.assign(**{name: rng.integers(0, 5, ROWS) for name in "abc"})) > 50


@pytest.mark.parametrize("spell", [str.title, str.upper, "{}.".format, "“{}”".format])
def test_spellings_of_one_value_are_joined(table, rng, spell):
    clean = before(table, town=rng.choice(["new york", "bath"], ROWS))
    messy = clean.copy()
    messy.loc[::3, ["town", "kind"]] = messy.loc[::3, ["town", "kind"]].map(spell)
    assert summary_of(messy).fingerprint == summary_of(clean).fingerprint
    assert summary_of(messy).class_names == ("no", "yes")
    assert len(summary_of(messy, categorical=("kind",)).class_names) == 4


@pytest.mark.parametrize("others", [0, 1_100])
@pytest.mark.parametrize(
    ("plain", "typed"),
    [("O'Hare", "O’Hare"), ("a-b c", "a–b c"), ("kept", "ｋｅｐｔ"), ("new york", "New  York.")],
)
def test_other_characters_for_one_value_are_joined(rng, plain, typed, others):
    towns = [plain] * 1_300 + [f"town {number}" for number in range(others)]
    clean = pd.DataFrame({"town": towns, "kind": rng.choice(["yes", "no"], len(towns))})
    messy = clean.copy()
    messy.loc[5, "town"] = typed
    assert summary_of(messy).fingerprint == summary_of(clean).fingerprint


def test_short_codes_that_differ_in_case_are_asked_about(table, rng):
    letters = table.assign(kind=rng.choice(list("aAbB"), ROWS))
    assert answers_to(letters) == [{"ignore_case": ("kind",)}, {"categorical": ("kind",)}]
    assert len(summary_of(letters, ignore_case=("kind",)).class_names) == 2


@pytest.mark.parametrize(("yes", "no"), [("yY", "nN"), (("Ja", "j"), "nN"), (("1", "TRUE"), "0fF")])
def test_spellings_of_yes_and_no_are_joined(table, rng, yes, no):
    spelled = np.where(table.kind == "yes", *(rng.choice(list(w), ROWS) for w in (yes, no)))
    summary = summary_of(before(table.assign(kind=spelled), sex=rng.choice(list("mMfF"), ROWS)))
    assert sorted(summary.class_counts) == sorted(table.kind.value_counts())
    assert len(summary_of(table.assign(kind=rng.choice(list("TFN"), ROWS))).class_names) == 3


def test_measurements_that_are_stored_as_text_are_numbers(table):
    table.assign(a=[f"{value} cm" for value in table.a]).to_parquet("rows.parquet")
    summary = load_stream("rows.parquet", DataOptions()).summary
    assert summary.fingerprint == summary_of(table).fingerprint


@pytest.mark.parametrize("code", [-200, -999, 9999, -9999.9])
def test_a_code_for_a_gap_is_a_gap(table, code):
    frame = table.assign(kind=2 + (table.a + table.b) / 3)
    coded, empty = frame.copy(), frame.copy()
    coded.loc[::10, "kind"], empty.loc[::10, "kind"] = code, np.nan
    coded.loc[::7, "c"], empty.loc[::7, "c"] = code, np.nan
    assert summary_of(coded).fingerprint == summary_of(empty).fingerprint
    assert code in summary_of(coded, keep=("kind",)).target_range
    answers = [{"missing_label": ("777",)}, {"keep": ("kind",)}]
    assert answers_to(coded.replace({"kind": {code: 777}})) == answers


def test_one_far_target_is_a_gap_if_it_is_a_code_and_else_a_question(table):
    def with_one(value):
        return table.assign(kind=(table.a + table.b).mask(table.index == 9, value))

    assert summary_of(with_one(99999)).dropped_rows == 1
    assert answers_to(with_one(4821.7)) == [{"missing_label": ("4821.7",)}, {"keep": ("kind",)}]
    assert summary_of(with_one(4821.7), missing_label=("4821.7",)).target_range[1] < 9


def test_a_total_or_a_cut_off_row_at_the_end_is_dropped(table):
    table = table.assign(b=table.b.abs())
    numbers = table.assign(kind=table.c.abs())
    for clean, last in (
        (table, {"b": table.b.sum(), "kind": ROWS}),
        (table, {"a": 1, "b": 1, "c": 1, "kind": "ye"}),
        (numbers, numbers.sum()),
    ):
        longer = pd.concat([clean, pd.DataFrame([last])])
        assert summary_of(longer).fingerprint == summary_of(clean).fingerprint
    rare = pd.concat([table, table[:1].assign(a=0, kind="maybe")])
    assert summary_of(rare).class_names == ("maybe", "no", "yes")


def test_a_first_row_that_may_be_names_is_asked_about(table):
    years = table[["a", "b", "c"]].set_axis([2019, 2020, 2021], axis=1)
    with pytest.raises(Undecided, match=r"--header .* --no-header") as caught:
        stream_of(years)
    assert [answer for _, answer in caught.value.answers] == [{"header": True}, {"header": False}]
    assert summary_of(years, header=True).target == "2021"


def days(counts):
    return pd.to_timedelta(np.asarray(counts), "D").round("min")


@pytest.mark.parametrize("name", ["closed_at", "reservation_status_date", "Abgeschlossen", "d2"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_date_from_after_the_outcome_is_asked_about(table, rng, name, shuffled):
    waits = rng.gamma(np.where(table.kind == "yes", 7, 2))
    frame = before(table, opened_at=HOURS, **{name: HOURS + days(waits)})
    frame = frame.sample(frac=1, random_state=0) if shuffled else frame.sort_values(name)
    options = {"time": "opened_at"} if name == "d2" else {}
    answers = [{"drop": (name,)}, {"labelled_at": name}, {"keep": (name,)}]
    assert answers_to(frame, **options) == answers
    assert not summary_of(frame, labelled_at=name, **options).derived_columns[3:]


def test_a_date_that_tells_the_target_by_its_distance_from_a_due_date_is_asked_about(table, rng):
    due = HOURS + days(rng.integers(10, 300, ROWS))
    paid = due + days(np.where(table.kind == "yes", 1, -1) * rng.uniform(1, 5, ROWS))
    frame = before(table, placed=HOURS, d1=due, d2=paid).rename(columns={"d1": "due"})
    for options in ({}, {"protocol": "holdout"}):
        assert answers_to(frame, **options)[0] == {"drop": ("d2",)}


@pytest.mark.parametrize(
    ("name", "effect"), [("due_date", 30), ("ExpectedCloseDate", 30), ("arrival", 3)]
)
def test_a_date_that_is_known_in_advance_stays_a_feature(table, rng, name, effect):
    later = HOURS + days(rng.integers(1, 20, ROWS) + effect * (table.kind == "yes"))
    frame = before(table, placed=HOURS, last_updated=HOURS - days([1]).item(), **{name: later})
    assert {f"{name}.age", "last_updated.age"} <= set(summary_of(frame).derived_columns)


def test_a_column_that_is_filled_for_just_one_class_is_asked_about(table, rng):
    table = table.assign(kind=rng.choice(list("pqr"), ROWS))
    for cells in (rng.permutation(HOURS), rng.random(ROWS), rng.choice(["price", "move"], ROWS)):
        for filled in (table.kind == "q", table.kind != "q"):
            frame = before(table, extra=pd.Series(cells).where(filled))
            assert answers_to(frame) == [{"drop": ("extra",)}, {"keep": ("extra",)}]


def test_a_lone_date_of_an_outcome_is_asked_about_and_one_of_an_edit_is_not(table, rng):
    dates = HOURS + days(rng.uniform(0, 9, ROWS))
    assert answers_to(before(table, status_date=dates))[2] == {"time": "status_date"}
    assert summary_of(before(table, last_modified=rng.permutation(dates))).protocol == "holdout"


def test_unix_times_say_when_a_label_came(table, rng):
    seconds = 1_700_000_000 + 3_600 * np.arange(ROWS)
    frame = before(table, created_at=seconds, labelled_at=seconds + rng.integers(1, 10**6, ROWS))
    assert summary_of(frame).labelled_at == "labelled_at"
    closed = frame.rename(columns={"labelled_at": "closed_at"})
    assert answers_to(closed, time="created_at")[1] == {"labelled_at": "closed_at"}


def test_a_few_statuses_that_each_have_one_class_are_a_copy(table, rng):
    status = table.kind + rng.choice([" early", " late", " again"], ROWS)
    assert answers_to(before(table, status=status))[0] == {"drop": ("status",)}


def test_an_id_that_numbers_pairs_of_sorted_rows_is_left_out(table):
    frame = before(table.sort_values("kind"), order_id=np.arange(ROWS) // 2)
    assert summary_of(frame).left_out_columns == ("order_id",)


def test_an_empty_last_column_is_no_target_and_a_few_amounts_are_no_classes(table):
    assert summary_of(table.assign(comment=None)).target == "kind"
    claims = np.where(table.index % 100, 0, table.a.abs() + 0.001)
    assert summary_of(table.assign(kind=claims)).task == "regression"


def test_words_among_dates_are_gaps(table):
    words = np.where(np.arange(ROWS) % 100 == 7, "TBD", HOURS.astype(str))
    summary = summary_of(before(table, placed=words, promised=np.roll(words, 1)))
    assert (summary.time, summary.dropped_rows) == ("placed", ROWS // 100)
    assert "promised.age" in summary.derived_columns


def test_unordered_dates_are_the_time_if_their_name_or_the_target_says_so(table, rng):
    order = rng.permutation(ROWS)
    for name in ("order_date", "Bestelldatum", "fecha"):
        assert summary_of(before(table, **{name: HOURS[order]})).time == name
    drifting = table.assign(kind=rng.normal(size=ROWS).cumsum()[order])
    assert summary_of(before(drifting, stamp=HOURS[order])).time == "stamp"


def test_segments_of_dates_are_predicted_before_they_are_learnt(table, rng):
    weeks = before(table, week=HOURS.to_period("W").start_time)
    assert summary_of(weeks, segment_by="week").protocol == "temporal"
    assert summary_of(weeks, segment_by="week", protocol="holdout").protocol == "holdout"
    shops = before(weeks, shop=rng.choice(list("pqr"), ROWS))
    assert len(answers_to(shops, segment_by="shop")) == 2


def clean_table(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([12, 40, 150, 600, 2_500]))
    x = rng.normal(size=(rows, 3))
    score = x[:, 0] + 0.5 * x[:, 1] + rng.uniform(0.1, 2) * rng.normal(size=rows)
    ranks = score.argsort().argsort() / rows
    targets = [
        ranks >= rng.uniform(0.5, 0.9 if rows < 150 else 0.99),
        np.array(list("pqrst"))[(ranks * 5).astype(int)],
        (ranks * 10).astype(int),
        score.round(3),
        np.exp(2 * score).round(4),
        np.maximum(score - np.quantile(score, 0.6), 0).round(3),
        (50 + 8 * score).round(),
    ]
    columns = {
        "length": x[:, 0].round(3),
        "visits": rng.poisson(3, rows),
        "income": (np.exp(x[:, 1]) * 30_000).round(),
        "type": rng.choice(["red", "green", "blue"], rows),
        "member": x[:, 2] > 0,
        "year": rng.integers(1950, 2020, rows),
        "joined": rng.choice(HOURS, rows),
    }
    return pd.DataFrame(columns).assign(result=targets[seed % len(targets)])


@pytest.mark.parametrize("seeds", np.arange(140).reshape(4, -1).tolist(), ids=lambda s: s[0])
def test_a_clean_shuffled_table_is_never_stopped(seeds):
    for seed in seeds:
        summary = stream_of(clean_table(seed)).summary
        assert (summary.protocol, summary.target) == ("holdout", "result"), seed
        assert "income" in summary.numeric_columns, seed


def test_a_shuffled_copy_of_the_suite_is_never_stopped(shared):
    for folder in ("suite", "regression"):
        for path in (shared / "datasets" / folder).glob("*.parquet"):
            frame = pd.read_parquet(path).sample(frac=1, random_state=0)
            frame.reset_index(drop=True).to_parquet("copy.parquet")
            summary = load_stream("copy.parquet", DataOptions()).summary
            assert (summary.protocol, summary.order) == ("holdout", "original"), path.name


def in_parts(times, names):
    values = (times.year, times.month, times.day, times.hour, times.minute)
    return dict(zip(names.split(","), values, strict=False))


def assert_same_stream(stream, clean):
    assert stream.summary.fingerprint == clean.summary.fingerprint
    assert stream.summary.segment_sizes == clean.summary.segment_sizes
    assert [c.derived for c in stream.schema] == [c.derived for c in clean.schema]
    assert not stream.summary.left_out_columns
    assert stream.summary.notes[:3] == clean.summary.notes[:3]


DAYS = pd.date_range("2022-01-01", periods=ROWS // 3).repeat(3)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("times", "names"),
    [
        (HOURS, "year,month,day,hour"),
        (DAYS, "YEAR,Month,DayofMonth"),
        (DAYS, "arrival_date_year,arrival_date_month,arrival_date_day_of_month"),
        (DAYS.to_period("M").to_timestamp(), "YrSold,MoSold"),
        (pd.date_range("2024-02-27", periods=ROWS, freq="10min"), "Jahr,Monat,Tag,Stunde,Minute"),
    ],
)
def test_a_date_in_parts_gives_the_stream_of_one_column_of_dates(table, times, names, step):
    clean, frame = stream_of(before(table, date=times)), before(table, **in_parts(times, names))
    assert summary_of(frame[::step]).time == names
    assert_same_stream(stream_of(frame[::step]), clean)
    assert_same_stream(stream_of(frame[::step], time=names.swapcase()), clean)


def test_parts_may_be_spelled_otherwise_shuffled_or_last(table, rng):
    clean, parts = stream_of(before(table, date=HOURS)), in_parts(HOURS, "year,month,day,hour")
    spelled = parts | {"year": HOURS.strftime("%y"), "month": HOURS.strftime("%b")}
    assert_same_stream(stream_of(before(table, **spelled).sample(frac=1, random_state=0)), clean)
    clocked = before(table, **in_parts(HOURS, "year,month,day"), Time=HOURS.strftime("%H:%M"))
    assert_same_stream(stream_of(clocked), clean)
    assert summary_of(table.assign(**parts)).target == "kind"
    assert len(summary_of(before(table, **parts), period="week").segment_sizes) == 9
    no_date = before(table, **parts | {"day": np.where(np.arange(ROWS) == 900, 30, HOURS.day)})
    assert summary_of(no_date).dropped_rows == 1
    weekdays = in_parts(DAYS, "year,month") | {"day": DAYS.day_of_week + 1}
    assert summary_of(before(table, **weekdays)).time == "year,month"
    with pytest.raises(LabError, match="is no year"):
        stream_of(before(table, **parts), time="a,month,day")


def test_parts_that_are_not_the_rows_time_stay_features(table, rng):
    shuffled = pd.DatetimeIndex(rng.permutation(DAYS))
    born = before(table, **in_parts(DAYS, "birth_year,birth_month,birth_day"))
    ages = before(table, year=rng.integers(0, 30, ROWS), month=rng.integers(1, 13, ROWS))
    assert summary_of(born).protocol == summary_of(ages).protocol == "holdout"
    assert (
        summary_of(table.assign(cost_year=table.a + 9, cost_month=table.b * table.c)).target
        == "cost_month"
    )
    beside = summary_of(before(table, **in_parts(DAYS, "year,month,day"), placed=HOURS))
    assert (beside.time, beside.numeric_columns[:3]) == ("placed", ("year", "month", "day"))
    months = before(table, **in_parts(shuffled, "year,month"))
    assert answers_to(months) == [{"time": "year,month"}, {"order": "shuffled"}]


@pytest.mark.parametrize(
    ("rows", "step", "segments"),
    [(200, "h", 10), (1_200, "h", 20), (1_200, "D", 24), (6_000, "12h", 98), (20_000, "12h", 40)],
)
def test_a_small_stream_has_twenty_segments_or_one_a_month(table, rng, rows, step, segments):
    frame = table.sample(rows, replace=True, random_state=0, ignore_index=True)
    dated = before(frame, placed=pd.date_range("2000-01-01", periods=rows, freq=step))
    assert len(summary_of(dated).segment_sizes) == segments
    if rows >= 1_000:
        assert stream_of(dated, time="placed", study=True).segments == len(segment_sizes(rows))


@pytest.mark.parametrize("seed", range(5))
def test_a_late_date_that_the_newest_rows_lack_is_asked_about(table, seed):
    rng = np.random.default_rng(seed)
    later = pd.Series(HOURS + pd.to_timedelta(rng.exponential(100, ROWS).round(), "h"))
    written, optional = later <= HOURS[-1], later.where(rng.random(ROWS) < 0.7)
    assert {"drop": ("second",)} in answers_to(before(table, date=HOURS, second=later[written]))
    given_up = later.where(np.arange(ROWS) < ROWS // 2)
    for planned in (later, optional, given_up):
        assert "second.age" in summary_of(before(table, date=HOURS, second=planned)).derived_columns
    # An export of the cases that fall due by some day has no gaps.
    assert summary_of(before(table, date=HOURS, second=later)[written]).time == "date"


def test_a_stored_session_keeps_the_rules_that_it_was_recorded_under(table):
    former = {"protocol": "temporal", "time_rules": TimeRules.WHOLE_TIMES}
    summary = summary_of(before(table, **in_parts(HOURS, "year,month,day,hour")), **former)
    assert (summary.time, summary.segment_sizes, summary.time_rules) == (None, (500,) * 3, 2)
    newest_first = before(table, date=DAYS)[::-1]
    assert stream_of(newest_first, **former).file_rows[:3].tolist() == [1498, 1499, 1500]
    assert stream_of(newest_first).file_rows[:3].tolist() == [1500, 1499, 1498]
