import pytest
from platformdirs import user_state_path


@pytest.fixture(autouse=True)
def fixed_salt(away_from_home):
    """The private networks draw their noise from the user's salt, which is otherwise random."""
    (user_state_path("labconsole", ensure_exists=True) / "salt").write_bytes(b"a fixed salt")
