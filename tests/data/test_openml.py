import logging

import openml
import pytest

from labconsole.data import limits
from labconsole.data.loading import load_stream
from labconsole.data.options import DataOptions
from labconsole.data.sources import catalogue, openml_cache
from labconsole.data.sources.names import column_names
from labconsole.data.sources.openml_client import Unreachable
from labconsole.errors import Cancelled, LabError
from tests.data.openml_server import API, ARFF, error_reply
from tests.data.tables import assert_same, load, refusal, save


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


@pytest.mark.parametrize("path", [f"{API}/task/7", "/datasets/7/data.pq"])
def test_a_stalled_fetch_can_be_cancelled_and_leaves_nothing(server, path):
    server.add_task(7)
    server.stalled.add(path)

    def cancel_once_stalled(message, fraction):
        if path in server.requests:
            raise Cancelled

    with pytest.raises(Cancelled):
        load_stream("openml:7", DataOptions(), cancel_once_stalled)
    assert cache_files() == []
    assert server.requests[-1] == path


def test_a_fetch_leaves_the_settings_of_openml_and_logging_as_they_were(server):
    server.add_task(7)
    before = openml.config.get_config_as_dict(), list(logging.root.handlers)
    load("openml:7")
    assert (openml.config.get_config_as_dict(), logging.root.handlers) == before


def test_the_recorded_replies_give_the_published_shape(server, shared):
    for path, name in {
        f"{API}/task/1882": "task-1882.xml",
        f"{API}/data/2": "data-2-description.xml",
        f"{API}/data/features/2": "data-2-features.xml",
        "/data/download/1666876/phpFsFYVN": "data-2.arff",
    }.items():
        server.add(path, (shared / "openml-replies" / name).read_bytes())
    summary = load("openml:1882").summary
    assert (summary.rows, len(summary.numeric_columns)) == (898, 6)
    assert len(summary.categorical_columns) + len(summary.left_out_columns) == 32
    classes = dict(zip(summary.class_names, summary.class_counts, strict=True))
    assert classes == {"1": 8, "2": 99, "3": 684, "5": 67, "U": 40}


def test_a_catalogue_name_is_its_task_and_is_then_listed_as_cached(server):
    server.add_task(9952)
    summary = load("Phoneme").summary
    assert (summary.name, summary.source) == ("phoneme", "openml:9952")
    cached = [entry.name for entry in catalogue.entries() if entry.cached]
    assert cached == ["digits", "drift", "diabetes", "drift-regression", "phoneme"]


def test_a_sparse_task_loads(server):
    rows = "".join(f"{{0 {row % 7}}}\n" if row % 2 else "{1 elm}\n" for row in range(40))
    header = "@relation r\n@attribute a numeric\n@attribute kind {ash,elm}\n@data\n"
    server.add_task(8, header + rows, form="Sparse_ARFF")
    assert load("openml:8").summary.class_counts == (20, 20)


def as_parquet(arff):
    """The file as OpenML makes it: the openml package's data frame of the ARFF file."""
    file = save(arff, "source.arff")
    dataset = openml.datasets.OpenMLDataset("d", "d", data_format="arff", data_file=str(file))
    return dataset._parse_data_from_arff(file)[0].to_parquet()


@pytest.mark.parametrize("source", ["synthetic", "anneal"])
def test_parquet_comes_first_and_gives_the_stream_of_the_arff_file(server, request, source):
    arff = ARFF.replace("ash", "TRUE").replace("elm", "FALSE").replace(",NA,unused", "")
    arff, target = arff.replace(",NA,", ",TRUE,"), "kind"
    if source == "anneal":
        recorded = request.getfixturevalue("shared") / "openml-replies"
        arff, target = (recorded / "data-2.arff").read_text(), "class"
    for task in (7, 8):
        server.add_task(task, arff, target=target)
        if source == "anneal":
            features = (recorded / "data-2-features.xml").read_bytes()
            server.add(f"{API}/data/features/{task}", features)
    server.replies["/datasets/7/data.pq"] = 200, as_parquet(arff)
    stream, from_arff = load("openml:7"), load("openml:8")
    assert "/download/7" not in server.requests
    assert_same(stream, from_arff)
    assert stream.summary.class_names == from_arff.summary.class_names
    assert stream.summary.fingerprint == from_arff.summary.fingerprint


@pytest.mark.parametrize("reply", [None, (200, b"PAR1 cut off"), (503, b"Back soon")])
def test_arff_stands_in_for_a_stalled_or_unusable_parquet_file(server, monkeypatch, reply):
    server.add_task(7)
    if reply:
        server.replies["/datasets/7/data.pq"] = reply
    else:
        server.stalled.add("/datasets/7/data.pq")
        monkeypatch.setenv("OPENML_TIMEOUT", "1.5")
    assert load("openml:7").summary.rows == 90
    assert server.requests[-2:] == ["/datasets/7/data.pq", "/download/7"]


def test_a_download_is_retried_during_an_outage(server, monkeypatch):
    monkeypatch.setattr("labconsole.data.sources.openml_client.ATTEMPTS", 2)
    server.add_task(7)
    server.replies["/download/7"] = 503, b"Back soon"
    assert "HTTP status 503" in refusal("openml:7")
    assert server.requests.count("/download/7") == 2


def test_an_arff_file_that_is_not_utf8_loads(server):
    server.add_task(7, ARFF.replace("ash", "frêne"), encoding="latin-1")
    assert load("openml:7").summary.class_names == ("NA", "elm", "frêne")


def test_a_missing_task_is_named(server):
    assert "OpenML has no task 404 (error 151: Unknown task)" in refusal("openml:404")
    assert not openml_cache.task_file(404).exists()


def test_a_regression_task_is_one_however_few_its_values(server):
    server.add_task(9, ARFF.replace("soil {1,2,3}", "soil numeric"), regression=True, target="soil")
    stream = load("openml:9")
    assert (stream.summary.task, set(stream.y)) == ("regression", {1.0, 2.0, 3.0})
    server.replies.clear()
    assert_same(load("openml:9"), stream)
    assert load("openml:9", task="classification").summary.class_names == ("1", "2", "3")
    assert load("openml:9", target="kind").summary.task == "classification"


def test_another_kind_of_task_is_refused_before_its_data_is_fetched(server):
    server.add_task(9)
    task = server.replies[f"{API}/task/9"][1].replace(b"type_id>1<", b"type_id>5<")
    server.add(f"{API}/task/9", task.replace(b"Supervised Classification", b"Clustering"))
    assert "Task 9 is clustering" in refusal("openml:9")
    assert "/download/9" not in server.requests


def test_a_silent_server_times_out(server, monkeypatch):
    server.silent = True
    monkeypatch.setenv("OPENML_TIMEOUT", "0.2")
    assert "timed out: it was silent for 0.2 s" in refusal("openml:7")


def test_a_server_that_has_gone_is_named(server):
    server.shutdown()
    server.server_close()
    assert "not cached, and OpenML at 127.0.0.1" in refusal("openml:7")


PAGE = b"<html><body>Back soon</body></html>"


@pytest.mark.parametrize(
    ("path", "reply", "cause", "ends_fetching"),
    [
        ("/download/7", (200, ARFF[:-20].encode()), "does not match its checksum", False),
        ("/download/7", (502, b"Back soon"), "down or overloaded (HTTP status 502)", True),
        ("/download/7", (404, b"Not found"), "no data file for it (HTTP status 404)", False),
        (f"{API}/task/7", (503, b"Back soon"), "down or overloaded (HTTP status 503)", True),
        (f"{API}/task/7", (503, PAGE), "down or overloaded (HTTP status 503)", True),
        (f"{API}/task/7", (429, b""), "limits how often", True),
        (f"{API}/data/7", (429, PAGE), "limits how often", True),
        (f"{API}/task/7", (200, PAGE), "did not answer as OpenML does", False),
        (f"{API}/task/7", error_reply(103, "Authentication failed"), "your API key", True),
        (f"{API}/task/7", error_reply(107, "Database busy"), "database is overloaded", True),
        (f"{API}/task/7", error_reply(151, "Unknown task"), "has no task 7", False),
        (f"{API}/task/7", error_reply(100, "Not valid"), "refused (error 100", False),
        (f"{API}/data/7", error_reply(112, "No access granted"), "private", False),
        (f"{API}/data/features/7", error_reply(272, "No features"), "list the columns", False),
        (f"{API}/data/features/7", error_reply(274, "No features"), "list the columns", False),
    ],
)
def test_a_bad_reply_is_explained_and_not_cached(server, path, reply, cause, ends_fetching):
    server.add_task(7)
    server.replies[path] = reply
    with pytest.raises(LabError) as failure:
        load("openml:7")
    assert cause in str(failure.value)
    assert isinstance(failure.value.__cause__, Unreachable) == ends_fetching
    assert not openml_cache.is_cached(7)


def test_a_download_over_the_limit_is_refused(server, monkeypatch):
    server.add_task(7)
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
def test_a_damaged_cache_file_is_fetched_again(server, damage):
    server.add_task(7)
    first = load("openml:7")
    file = openml_cache.task_file(7)
    file.write_bytes(damage(file.read_bytes()))
    assert_same(load("openml:7"), first)
    assert server.requests.count("/download/7") == 2


@pytest.mark.parametrize(
    ("variable", "value"), [("OPENML_SERVER", "127.0.0.1"), ("OPENML_TIMEOUT", "soon")]
)
def test_a_bad_setting_is_named(server, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    assert f"{variable} is {value!r}" in refusal("openml:7")


def test_a_cache_that_cannot_be_written_is_named(server, monkeypatch):
    monkeypatch.setenv("OPENML_CACHE_DIR", str(save("", "a-file").absolute()))
    assert "Set OPENML_CACHE_DIR" in refusal("openml:7")
