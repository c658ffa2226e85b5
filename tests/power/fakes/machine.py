"""The /sys and /dev of a synthetic machine, under the folder that discovery is pointed at."""

import os
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from labconsole.power.pmd.confirmed import remember_answer
from labconsole.power.pmd.ports import Port

NOBODY = 65534
INTEL_RANGE = 262_143_328_850
# A real RAPL counter moves about once a millisecond, by whole units.
RAPL_STEP_SECONDS = 1 / 1024
RAPL_UNIT_UJ = 61


class Machine:
    def __init__(self, root: Path, monkeypatch):
        self.root = root
        self._monkeypatch = monkeypatch
        self._zones = {}
        self._usb_devices = self._chips = 0
        self._seconds = 0.0
        (root / "dev").mkdir(parents=True)
        (root / "proc").mkdir()
        (root / "proc/stat").write_text("cpu 0 0 0")  # No other program works here.
        monkeypatch.setenv("LABCONSOLE_DEVICE_ROOT", str(root))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
        monkeypatch.delenv("LABCONSOLE_POWERCAP", raising=False)

    def usb_device(self, usb_id, tty=None, *, confirmed=False, socket=None):
        """Gives the path at which the caller should put the port."""
        self._usb_devices += 1
        name = socket or f"1-{self._usb_devices}"
        if confirmed:
            remember_answer(Port("", usb_id, name), True)
        device = self.root / "sys/bus/usb/devices" / name
        interface = device / f"{name}:1.0"
        interface.mkdir(parents=True)
        for file, value in zip(("idVendor", "idProduct"), usb_id.split(":"), strict=True):
            (device / file).write_text(f"{value}\n")
        if tty is None:
            return None
        (interface / ("tty" if "ACM" in tty else "") / tty).mkdir(parents=True)
        return self.root / "dev" / tty

    def nvidia_driver(self):
        """Makes this process's children import the fake pynvml."""
        (self.root / "dev/nvidiactl").touch()
        self._monkeypatch.syspath_prepend(Path(__file__).parent)

    def zone(self, folder, name, watts, *, start=10**9, range_uj=INTEL_RANGE):
        path = self.root / "sys/class/powercap" / folder
        path.mkdir(parents=True)
        (path / "name").write_text(f"{name}\n")
        (path / "max_energy_range_uj").write_text(f"{range_uj}\n")
        self._zones[path / "energy_uj"] = [start, watts, range_uj]
        self.run_for(0)
        return path

    def set_counter(self, zone, microjoules):
        self._zones[zone / "energy_uj"][0] = microjoules
        self.run_for(0)

    def set_watts(self, zone, watts):
        self._zones[zone / "energy_uj"][1] = watts

    def chip(self, name, **files):
        """A folder of /sys/class/hwmon, with these files."""
        path = self.root / f"sys/class/hwmon/hwmon{self._chips}"
        self._chips += 1
        path.mkdir(parents=True)
        for file, value in {"name": name, **files}.items():
            (path / file).write_text(f"{value}\n")
        return path

    def run_for(self, seconds):
        before, self._seconds = self._seconds, self._seconds + seconds
        steps = self._seconds // RAPL_STEP_SECONDS - before // RAPL_STEP_SECONDS
        for path, zone in self._zones.items():
            zone[0] = (zone[0] + round(zone[1] * steps * RAPL_STEP_SECONDS * 1e6)) % zone[2]
            file = Path(os.path.relpath(path))  # still reachable inside `as_ordinary_user`
            mode = file.stat().st_mode if file.exists() else 0o644
            (fresh := file.with_suffix(".new")).write_text(f"{zone[0] - zone[0] % RAPL_UNIT_UJ}\n")
            fresh.chmod(mode)
            fresh.replace(file)  # a reader must never see a half-written file

    @contextmanager
    def running(self):
        """The counters advance with real time."""
        stop = threading.Event()

        def advance():
            before = time.monotonic()
            while not stop.wait(0.01):
                now = time.monotonic()
                self.run_for(now - before)
                before = now

        thread = threading.Thread(target=advance)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    @contextmanager
    def as_ordinary_user(self):
        """Root can read anything, so a test of permissions has to stop being root."""
        self._monkeypatch.chdir(self.root)  # the folders above may be closed to others
        self._monkeypatch.setenv("LABCONSOLE_DEVICE_ROOT", ".")
        if os.geteuid() != 0:
            yield
            return
        for folder in self.root.glob("sys/class/powercap/*"):
            folder.chmod(0o777)
        try:
            os.seteuid(NOBODY)
        except OSError:
            pytest.skip("runs as root, and cannot become another user")
        try:
            yield
        finally:
            os.seteuid(0)
