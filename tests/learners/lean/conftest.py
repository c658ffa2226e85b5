import pytest
import torch  # noqa: F401 - the limit binds only libraries that are loaded

from labconsole.learners.runtime import limit_threads


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with limit_threads(1):
        yield
