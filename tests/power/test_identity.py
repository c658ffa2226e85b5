"""What a source's name says about its figures, and what a spec may carry into a file."""

import subprocess
import sys

import pytest

from labconsole.errors import LabError
from labconsole.power.identity import format_joules, kind_of, label_of
from labconsole.power.specs import spec_to_resume, without_secrets
from tests.support import ROOT


@pytest.mark.parametrize(
    ("source", "shown", "measured"),
    [
        ("pmd-usb", "2.00 J", True),
        ("somebody-elses", "2.00 J", True),
        ("estimate", "2.00 J est.", False),
        ("emulated", "2.00 J emul.", False),
        ("estimate+nvml", "2.00 J part est.", False),
        ("estimate+future", "2.00 J part est.", False),
        ("rapl, emulated", "2.00 J part emul.", False),
        ("estimate, none", "2.00 J est.", False),
        ("model-estimate", "2.00 J est.", False),
        ("+,+", "2.00 J", True),
        (None, "2.00 J", False),
    ],
)
def test_any_source_gets_its_label(source, shown, measured):
    assert format_joules(2, source) == shown
    assert kind_of(source).measured == measured


def test_one_label_serves_a_column_of_sources():
    assert label_of(["rapl", "none", None]) is None
    assert label_of(["estimate", "emulated"]).word == "emulated and estimated"
    assert label_of(["estimate", "estimate+nvml"]).word == "partly estimated"


@pytest.mark.parametrize(
    ("source", "planned", "spec"),
    [
        ("pmd2", "pmd:/dev/ttyACM0", "pmd"),
        ("emulated", "pmd:/dev/pts/3", "emulated"),
        ("rapl+nvml", "auto", "rapl+nvml"),
        (None, "pmd:/dev/ttyS0", "pmd"),
    ],
)
def test_a_resume_takes_the_kind_of_meter_but_never_its_port(source, planned, spec):
    assert spec_to_resume(source, planned) == spec


def test_a_strangers_source_is_never_taken_for_a_spec():
    with pytest.raises(LabError, match="no meter here gives"):
        spec_to_resume("pmd:/dev/ttyS0", "auto")


@pytest.mark.parametrize(
    ("spec", "stored"),
    [
        ("pmd:/dev/serial/by-path/pci-0:1@2", "pmd:/dev/serial/by-path/pci-0:1@2"),
        ("other:https://me:p@ss@localhost/power", "other:https://localhost/power"),
        ("other:me:pw@localhost", "other:localhost"),
        ("other:localhost?api_key=abc&unit=W", "other:localhost?api_key=&unit=W"),
    ],
)
def test_a_stored_spec_has_no_secret(spec, stored):
    assert without_secrets(spec) == stored


def test_naming_meters_loads_no_numpy():
    code = "import sys, labconsole.power.specs; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
