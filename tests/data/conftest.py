import pytest

from tests.data import openml_server
from tests.data.tables import as_text, load, sample_rows, save


@pytest.fixture
def clean():
    """The sample table, from a plain CSV file."""
    return load(save(as_text(sample_rows()), "clean.csv"))


@pytest.fixture
def server(monkeypatch):
    with openml_server.serve(monkeypatch) as running:
        yield running
