import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labconsole.privacy.commands import masked_command
from labconsole.privacy.masking import holds_secret, masked_setting, masked_text


def without_digests(text):
    return re.sub(r"\*\*\*[0-9a-f]{8}", "#", text)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("mysql -phunter2", "mysql -p#"),
        ("mysql -phunter", "mysql -p#"),
        ("sshpass -p 482913 ssh db.example.org", "sshpass -p # # #"),
        ("docker login -p hunter2", "docker # -p #"),
        ("redis-cli -a hunter2 -n 3", "redis-cli -a # -n 3"),
        ("curl https://hooks.example.org/T0/B1/x", "curl #"),
        ("prog --api-key=hunter2 --pin 12", "prog --api-key=# --pin #"),
        ("prog --password 'hunter2 too' | tee a.py", "prog --password # | tee a.py"),
        ("HF_TOKEN=hunter2 OMP_NUM_THREADS=2 prog", "HF_TOKEN=# OMP_NUM_THREADS=2 prog"),
        ("prog postgres://ann:hunter2@db/x", "prog #"),
        ("sh -c 'prog --token hunter2'", "sh -c #"),
        ("prog hunter2 > out.txt 2>&1", "prog # > out.txt 2>&1"),
        ("prog 'hunter2; too", "prog #"),
        ("mysql <<END\nhunter2\nEND", "mysql <<#\n#\n#"),
        ("true; a1b2c3d4e5f6a7b8c9d0e1f2", "true; #"),
        ("/usr/bin/env a.py", "#/env a.py"),
    ],
)
def test_a_command_keeps_only_its_safe_words(typed, stored):
    Path("a.py").touch()
    assert without_digests(masked_command(typed)) == stored


def test_a_plain_command_stays_as_typed():
    Path("a b.py").touch()
    typed = 'python -u "a b.py"  --epochs 30 --lr=1e-3 -j4 4096 900000 > /dev/null && echo $HOME'
    assert masked_command(typed) == typed
    assert masked_command(shlex.join(["cat", str(Path("a b.py").absolute())])) == "cat 'a b.py'"


@given(st.lists(st.text("ab -='\"\\:/@;\n#"), max_size=4))
def test_a_secret_is_masked_among_any_arguments(others):
    assert "hunter2" not in masked_command(shlex.join(["prog", *others, "hunter2", *others]))


def test_a_digest_tells_secrets_apart_and_depends_on_the_users_salt(monkeypatch, tmp_path):
    first = masked_command("mysql -pa")
    assert first == masked_command("mysql -pa") != masked_command("mysql -pb")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert masked_command("mysql -pa") != first
    assert (tmp_path / "labconsole/salt").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("cannot log in with password=hunter2", "cannot log in with password=***"),
        ('{"api_key": "hunter2"}', '{"api_key": "***"}'),
        ("Authorization: Bearer hunter2", "Authorization: Bearer ***"),
        ("no reply from postgres://ann:hunter2@db/x.", "no reply from ***."),
        ("run `curl https://example.org/a`.", "run `curl ***`."),
        ("`https://download.pytorch.org/whl/cu126`", "`https://download.pytorch.org/whl/cu126`"),
        ("`https://download.pytorch.org/whl/cu126?hunter2`", "`***`"),
        ("ann@example.org has 900-12-3456", "*** has ***"),
        ("could not convert string to float: 'Dr Who'", "could not convert string to float: ***"),
        ('File "/home/ann b/x/net.py", line 3', 'File ".../net.py", line 3'),
        ('File "/opt/v/site-packages/torch/nn/a.py"', 'File ".../torch/nn/a.py"'),
        ("Cannot write /srv/trial/m.npz: full", "Cannot write .../m.npz: full"),
        ("/dev/ttyUSB0 gave 3/4 with d_token=64", "/dev/ttyUSB0 gave 3/4 with d_token=64"),
    ],
)
def test_free_text_is_masked(text, stored):
    assert masked_text(text) == stored == masked_text(stored)


def test_a_secret_is_found_wherever_it_is_repeated(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "from-the-shell")
    masked_setting("api_key", "from-a-setting")
    assert masked_text("no from-the-shell or from-a-setting") == "no *** or ***"


def test_ordinary_settings_are_no_secrets():
    ordinary = {"d_token": 192, "kernel": "rbf", "api_key": "none", "sizes": "(64, 32)", "n": 12345}
    assert not [name for name, value in ordinary.items() if holds_secret(name, value)]
    assert holds_secret("api_key", 482913)
    assert holds_secret("server", "https://example.org/a")
