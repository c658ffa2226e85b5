"""Serial devices other than the PMD-USB, on pseudo-terminals."""

import os
import select
import struct
import threading
import tty


class Gadget:
    """Notes every byte that it is sent, and answers those in `replies`."""

    def __init__(self, link=None, replies=None, chatter=b""):
        self.received = b""
        self.replies = replies or {}
        self.once = {}  # takes the place of a reply, one time
        self._chatter = chatter
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        self.port = os.ttyname(self._theirs)
        if link:
            link.symlink_to(self.port)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._stop.set()
        self._thread.join()
        os.close(self._ours)
        os.close(self._theirs)

    def _serve(self):
        while not self._stop.is_set():
            answer = self._chatter
            if select.select([self._ours], [], [], 0.02)[0]:
                for byte in os.read(self._ours, 100):
                    self.received += bytes([byte])
                    answer += self.once.pop(byte, None) or self.replies.get(byte, b"")
            if answer and select.select([], [self._ours], [], 0)[1]:
                os.write(self._ours, answer)


def rail(volts, watts):
    return struct.pack("<hii", round(volts * 1e3), round(watts / volts * 1e3), round(watts * 1e3))


def pmd2_replies(*, extended=False):
    """300.015 W: 30 on the ATX cable, 70 to the CPU, and the rest to the GPU."""
    rails = [rail(12, 20), rail(5, 6), rail(5, 1), rail(3.3, 3)]
    rails.append(bytes.fromhex("122F6C200000AF860100"))  # 12.050 V, 8.300 A, 100.015 W
    rails += [rail(12, 40), rail(12, 30), rail(12, 60), rail(12, 41), rail(12, -1)]
    if extended:
        rails += [rail(12, 100 / 6)] * 6
    head = struct.pack("<Hh", 5000, 300) + (struct.pack("<2h", 250, 260) if extended else b"")
    sensors = head + b"".join(rails) + struct.pack("<4H", 70, 200, 30, 300) + bytes(len(rails))
    assert len(sensors) == (192 if extended else 122)
    return {0x01: bytes([0xEE, 0x17 if extended else 0x15, 2]), 0x04: sensors}
