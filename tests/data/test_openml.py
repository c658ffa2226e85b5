import io

import pandas as pd
import psutil
import pytest

from labconsole.data import limits
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.data.sources import catalogue, openml_cache
from labconsole.data.sources.names import column_names
from labconsole.errors import Cancelled
from tests.data.openml_server import API, ARFF, error_reply, run_client_here
from tests.data.tables import assert_same, load, refusal, save


@pytest.fixture
def quick(server, monkeypatch):
    run_client_here(monkeypatch)
    return server


def cache_files():
    return [path for path in openml_cache.cache_root().rglob("*") if path.is_file()]


def test_a_task_is_fetched_silently_with_progress_and_then_loads_offline(server, capfd):
    server.add_task(7)
    messages = []
    stream = load_stream("openml:7", DataOptions(), lambda message, _: messages.append(message))
    summary = stream.summary
    assert (summary.name, summary.source, summary.task_id) == ("trees-7", "openml:7", 7)
    assert (summary.target, summary.class_names) == ("kind", ("NA", "ash", "elm"))
    assert (summary.numeric_columns, summary.categorical_columns) == (("height",), ("soil",))
    assert summary.order == "shuffled"
    assert any(message.startswith("Fetching openml:7") for message in messages)
    assert capfd.readouterr() == ("", "")
    assert cache_files() == [openml_cache.task_file(7)]

    server.replies.clear()
    server.requests.clear()
    assert_same(load("openml:7"), stream)
    assert column_names("openml:7", DataOptions()) == ["kind", "height", "soil"]
    assert server.requests == []
    as_file = load(save(ARFF, "trees.arff"), target="kind", drop=("id",), order="shuffled")
    assert_same(as_file, stream)


def test_cancelling_a_fetch_ends_its_process_and_leaves_nothing(server):
    server.silent = True
    clients = []

    def cancel_once_started(message, fraction):
        children = psutil.Process().children()
        clients.extend(each for each in children if "openml_client" in str(each.cmdline()))
        if clients:
            raise Cancelled

    with pytest.raises(Cancelled):
        load_stream("openml:7", DataOptions(), cancel_once_started)
    assert not clients[0].is_running()
    assert cache_files() == []


def test_the_recorded_replies_give_the_published_shape(quick, shared):
    for path, name in {
        f"{API}/task/1882": "task-1882.xml",
        f"{API}/data/2": "data-2-description.xml",
        f"{API}/data/features/2": "data-2-features.xml",
        "/data/download/1666876/phpFsFYVN": "data-2.arff",
    }.items():
        quick.add(path, (shared / "openml-replies" / name).read_bytes())
    summary = load("openml:1882").summary
    assert (summary.rows, len(summary.numeric_columns)) == (898, 6)
    assert len(summary.categorical_columns) + len(summary.left_out_columns) == 32
    classes = dict(zip(summary.class_names, summary.class_counts, strict=True))
    assert classes == {"1": 8, "2": 99, "3": 684, "5": 67, "U": 40}


def test_a_catalogue_name_is_its_task_and_is_then_listed_as_cached(quick):
    quick.add_task(9952)
    summary = load("Phoneme").summary
    assert (summary.name, summary.source) == ("phoneme", "openml:9952")
    cached = [entry.name for entry in catalogue.entries() if entry.cached]
    assert cached == ["digits", "drift", "diabetes", "drift-regression", "phoneme"]


def test_a_sparse_task_loads(quick):
    rows = "".join(f"{{0 {row % 7}}}\n" if row % 2 else "{1 elm}\n" for row in range(40))
    header = "@relation r\n@attribute a numeric\n@attribute kind {ash,elm}\n@data\n"
    quick.add_task(8, header + rows, form="Sparse_ARFF")
    assert load("openml:8").summary.class_counts == (20, 20)


def test_parquet_stands_in_for_a_missing_arff_file(quick):
    quick.add_task(7)
    rows = pd.read_csv(io.StringIO(ARFF.partition("@data\n")[2]), header=None, na_filter=False)
    rows.columns = ["id", "kind", "height", "soil", "note"]
    quick.replies["/download/7"] = 404, b"Not found"
    quick.replies["/datasets/7/data.pq"] = 200, rows.to_parquet()
    stream = load("openml:7")
    assert "from its Parquet file, which has no checksum" in stream.summary.notes
    quick.add_task(8)
    assert_same(stream, load("openml:8"))


def test_an_arff_file_that_is_not_utf8_loads(quick):
    quick.add_task(7, ARFF.replace("ash", "frêne"), encoding="latin-1")
    assert load("openml:7").summary.class_names == ("NA", "elm", "frêne")


def test_a_missing_task_is_named(quick):
    assert "OpenML has no task 404 (Unknown task)" in refusal("openml:404")
    assert not openml_cache.task_file(404).exists()


def test_a_regression_task_is_one_however_few_its_values(quick):
    quick.add_task(9, ARFF.replace("soil {1,2,3}", "soil numeric"), regression=True, target="soil")
    stream = load("openml:9")
    assert (stream.summary.task, set(stream.y)) == ("regression", {1.0, 2.0, 3.0})
    quick.replies.clear()
    assert_same(load("openml:9"), stream)
    assert load("openml:9", task="classification").summary.class_names == ("1", "2", "3")
    assert load("openml:9", target="kind").summary.task == "classification"


def test_another_kind_of_task_is_refused_before_its_data_is_fetched(quick):
    quick.add_task(9)
    task = quick.replies[f"{API}/task/9"][1].replace(b"type_id>1<", b"type_id>5<")
    quick.add(f"{API}/task/9", task.replace(b"Supervised Classification", b"Clustering"))
    assert "Task 9 is clustering" in refusal("openml:9")
    assert "/download/9" not in quick.requests


def test_a_silent_server_times_out(quick, monkeypatch):
    quick.silent = True
    monkeypatch.setenv("OPENML_TIMEOUT", "0.2")
    assert "timed out: it was silent for 0.2 s" in refusal("openml:7")


def test_a_server_that_has_gone_is_named(quick):
    quick.shutdown()
    quick.server_close()
    assert "not cached, and OpenML at 127.0.0.1" in refusal("openml:7")


@pytest.mark.parametrize(
    ("path", "reply", "cause"),
    [
        ("/download/7", (200, ARFF[:-20].encode()), "does not match its checksum"),
        (f"{API}/task/7", (503, b"Back soon"), "is down or overloaded (HTTP status 503)"),
        ("/download/7", (502, b"Back soon"), "is down or overloaded (HTTP status 502)"),
        ("/download/7", (404, b"Not found"), "no data file for it (HTTP status 404)"),
        (f"{API}/task/7", (200, b"<html>Log in</html>"), "did not answer as OpenML does"),
        (f"{API}/task/7", error_reply(107, "Database busy"), "error 107 (Database busy)"),
        (f"{API}/data/7", error_reply(112, "No access granted"), "private"),
    ],
)
def test_a_bad_reply_is_explained_and_not_cached(quick, path, reply, cause):
    quick.add_task(7)
    quick.replies[path] = reply
    assert cause in refusal("openml:7")
    assert not openml_cache.is_cached(7)


def test_a_download_over_the_limit_is_refused(quick, monkeypatch):
    quick.add_task(7)
    monkeypatch.setattr(limits, "MAX_DOWNLOAD_BYTES", 100)
    assert "over the limit" in refusal("openml:7")


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[: len(whole) // 2],
        lambda whole: b"",
        lambda whole: whole[:30] + bytes(8) + whole[38:],
    ],
    ids=["cut off", "emptied", "overwritten"],
)
def test_a_damaged_cache_file_is_fetched_again(quick, damage):
    quick.add_task(7)
    first = load("openml:7")
    file = openml_cache.task_file(7)
    file.write_bytes(damage(file.read_bytes()))
    assert_same(load("openml:7"), first)
    assert quick.requests.count("/download/7") == 2


@pytest.mark.parametrize(
    ("variable", "value"), [("OPENML_SERVER", "127.0.0.1"), ("OPENML_TIMEOUT", "soon")]
)
def test_a_bad_setting_is_named(quick, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    assert f"{variable} is {value!r}" in refusal("openml:7")


def test_a_cache_that_cannot_be_written_is_named(quick, monkeypatch):
    monkeypatch.setenv("OPENML_CACHE_DIR", str(save("", "a-file").absolute()))
    assert "Set OPENML_CACHE_DIR" in refusal("openml:7")
