"""Shelly and Tasmota plugs, against loopback servers."""

import shutil
import subprocess

import pytest

from labconsole.errors import LabError
from labconsole.notices.base import Notice
from labconsole.power.choice import choose
from labconsole.power.meter import Lost, MeterUnusable, Request
from labconsole.power.meters import plug as plug_driver
from labconsole.power.meters import plug_client
from labconsole.power.readings import monotonic_us
from labconsole.power.settings import MeterSettings
from labconsole.power.specs import check_spec, spec_to_resume
from tests.power.fakes.plugs import FirstShelly, LaterShelly, Tasmota
from tests.power.tape import Tape, open_meter

PASSWORD = "p@ss:w/rd&1?"
every_plug = pytest.mark.parametrize("kind", [FirstShelly, LaterShelly, Tasmota])


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(plug_driver, "_SHORTEST_US", 0)
    monkeypatch.delenv("LABCONSOLE_PLUG_PASSWORD", raising=False)


def watts_of(meter, reads=2):
    return Tape().add([item for _ in range(reads) for item in meter.read()]).watts.tolist()


@every_plug
def test_a_plug_covers_every_device_and_is_only_asked_for_its_status(kind):
    with kind() as plug:
        meter, choice = choose(Request(MeterSettings(plug.spec)))
        assert watts_of(meter) == [120.5, 120.5]
        meter.close()
    assert (choice.info.source, choice.info.sees_cpu, choice.info.sees_gpu) == (kind.kind, 1, 1)
    assert set(plug.asked) == kind.status_requests


@every_plug
def test_a_password_comes_from_the_environment_or_the_spec_and_is_never_shown(kind, monkeypatch):
    with kind(password=PASSWORD) as plug:
        with pytest.raises(LabError, match=r"needs a password.*LABCONSOLE_PLUG_PASSWORD"):
            open_meter(plug.spec)
        with pytest.raises(LabError, match="refused the password") as refusal:
            open_meter(f"{kind.kind}:admin:wrong-one@{plug.address}")
        settings = MeterSettings(f"{kind.kind}:admin:{PASSWORD}@{plug.address}")
        meter, choice = choose(Request(settings))
        assert watts_of(meter) == [120.5, 120.5]
        monkeypatch.setenv("LABCONSOLE_PLUG_PASSWORD", PASSWORD)
        assert watts_of(open_meter(plug.spec)) == [120.5, 120.5]
    assert settings.stored().spec == plug.spec
    assert "wrong-one" not in str(refusal.value)
    assert PASSWORD not in repr(choice)


@pytest.mark.parametrize(("reuses", "challenges"), [(True, 1), (False, 6)])
def test_a_shellys_nonce_is_used_for_as_long_as_it_serves(reuses, challenges):
    with LaterShelly(password="secret") as plug:
        plug.reuses_nonces = reuses
        assert len(watts_of(open_meter(f"shelly:secret@{plug.address}"), reads=5)) == 5
    assert plug.nonces == challenges


def test_outlets_are_channels():
    with LaterShelly() as plug:
        plug.others = {"em1:1": {"act_power": 30}, "pm1:0": {"apower": 0}, "switch:1": {"id": 1}}
        meter = open_meter(plug.spec)
        tape = Tape().add(meter.read())
    assert tape.channel_watts.tolist() == [[120.5, 30, 0]]
    assert tape.of(Notice)[0].channel == "em1-1"
    with Tasmota(watts=[40, 2]) as plug:
        assert watts_of(open_meter(plug.spec), reads=1) == [42]


@every_plug
@pytest.mark.parametrize("watts", [None, "12", float("nan"), 1e300])
def test_an_invalid_reading_is_a_gap(kind, watts):
    with kind() as plug:
        meter = open_meter(plug.spec)
        plug.watts = watts
        assert [type(output) for output in meter.read()] == [Lost]


@every_plug
def test_a_plug_without_a_load_or_an_answer_is_refused(kind):
    with kind(watts=0) as plug:
        with pytest.raises(LabError, match="does not feed this machine"):
            open_meter(plug.spec)
        plug.watts = 50
        meter = open_meter(plug.spec)
        plug.broken = (200, {"Transfer-Encoding": "chunked"}, b"cut short")
        with pytest.raises(MeterUnusable, match="does not answer"):
            meter.read()


@every_plug
@pytest.mark.parametrize("body", [b"<html>a router</html>", b"[" * 300_000, {"StatusSNS": 1}, []])
def test_another_device_is_refused(kind, body):
    with kind() as plug, pytest.raises(LabError, match="answered with"):
        plug.broken = (200, {}, body)
        open_meter(plug.spec)


def test_no_other_host_is_reached_by_a_redirect_or_a_proxy(monkeypatch):
    with Tasmota() as plug, Tasmota() as other:
        monkeypatch.setenv("http_proxy", f"http://{other.address}")
        plug.broken = (302, {"Location": f"http://{other.address}/"}, b"")
        with pytest.raises(LabError, match="HTTP status 302"):
            open_meter(plug.spec)
    assert not other.asked


@pytest.mark.parametrize("rest", ["/cm?cmnd=Power%20Off", "?cmnd=Power", " Off", "0000", "#"])
def test_an_address_cannot_carry_a_command(rest):
    with Tasmota() as plug:
        for attempt in (check_spec, open_meter):
            with pytest.raises(LabError, match="not an address"):
                attempt(plug.spec + rest)
    assert not plug.asked


def test_an_address_in_a_session_is_never_used():
    with pytest.raises(LabError, match="--meter shelly:HOST"):
        spec_to_resume("shelly", "shelly:plug.invalid")


@pytest.fixture
def certificate(tmp_path):
    """A self-signed certificate and its key, for a name that is not the plug's address."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=plug"
    made = subprocess.run([*command.split(), "-keyout", "-"], capture_output=True, check=True)
    (tmp_path / "plug.pem").write_bytes(made.stdout)
    return tmp_path / "plug.pem"


@pytest.mark.filterwarnings("error::urllib3.exceptions.InsecureRequestWarning")
def test_a_shelly_is_read_over_https_when_asked_or_redirected(certificate):
    with LaterShelly(password="secret", certificate=certificate) as secure, LaterShelly() as plain:
        plain.broken = (307, {"Location": f"https://{secure.address}/rpc/Switch.Toggle"}, b"")
        for spec in (f"shelly:https://secret@{secure.address}", f"shelly:secret@{plain.address}"):
            meter = open_meter(spec)
            assert watts_of(meter) == [120.5, 120.5]
            assert "certificate unchecked" in meter.description
            assert "secret" not in MeterSettings(spec).stored().spec
    assert plain.asked == ["/shelly"]
    assert set(secure.asked) == secure.status_requests


def test_https_is_not_followed_to_another_host_or_back_to_http(certificate):
    with LaterShelly(certificate=certificate) as secure, LaterShelly() as plain:
        elsewhere = secure.address.replace("127.0.0.1", "localhost")
        plain.broken = (307, {"Location": f"https://{elsewhere}/"}, b"")
        with pytest.raises(LabError, match="HTTP status 307"):
            open_meter(plain.spec)
        assert not secure.asked
        secure.broken = (307, {"Location": f"http://{plain.address}/"}, b"")
        with pytest.raises(LabError, match="HTTP status 307"):
            open_meter(f"shelly:https://{secure.address}")
    assert plain.asked == ["/shelly"]


def test_a_busy_shelly_is_asked_again_and_the_sample_has_the_time_of_the_answer(monkeypatch):
    monkeypatch.setattr(plug_client, "_BUSY_SECONDS", 0.05)
    with LaterShelly(password="secret") as plug:
        meter = open_meter(f"shelly:secret@{plug.address}")
        plug.busy_requests, asked_us = 2, monotonic_us()
        (batch,) = meter.read()
        assert batch.readings.tolist() == [[120_500]]
        assert batch.t_us[0] >= asked_us + 100_000
        plug.busy_requests = 100
        with pytest.raises(MeterUnusable, match="too many requests"):
            meter.read()


def test_a_tasmota_whose_api_is_off_is_told_from_one_that_is_away():
    with Tasmota() as plug:
        plug.hangs_up = True
        with pytest.raises(MeterUnusable) as refusal:
            open_meter(f"tasmota:secret@{plug.address}")
    assert "SetOption128 1" in refusal.value.fix
    with pytest.raises(MeterUnusable) as refusal:
        open_meter(f"tasmota:secret@{plug.address}")
    assert "Connection refused" in refusal.value.cause
    assert "SetOption128" not in refusal.value.fix


def test_a_malformed_challenge_is_refused():
    with LaterShelly(password="secret") as plug:
        meter = open_meter(f"shelly:secret@{plug.address}")
        plug.broken = (401, {"WWW-Authenticate": "Digest"}, b"")
        with pytest.raises(MeterUnusable, match="unknown kind of login"):
            meter.read()
