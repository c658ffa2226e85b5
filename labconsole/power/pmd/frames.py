"""Cuts the PMD-USB's stream into frames, and finds them again after bytes were lost or added.

Frames have no marker and no checksum. What gives one away is that the low four bits of each ADC
word are zero, and that its timestamp follows the one before by about a frame's time on the wire.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labconsole.power.pmd.protocol import FRAME_BYTES, NOMINAL_TICKS_PER_US, byte_us

_PROOF_FRAMES = 8  # this many good frames in a row prove an alignment
_SEARCH_BYTES = 1024
# A damaged frame can pass both checks, as when its last byte is lost. So the frames next to a
# failure are kept only if they resemble a sound neighbour, and the latest two always wait.
_SUSPECT_FRAMES = 2
_SIMILAR_COUNTS = 32
_SIMILAR_STEP = 1.4


class Frames(NamedTuple):
    timestamps: NDArray[np.uint16]
    counts: NDArray[np.int16]  # frames by eight: volts then amps, for each channel
    after_break: bool


class FrameFinder:
    def __init__(self, baud: int) -> None:
        self.aligned = False
        self._wire_ticks = FRAME_BYTES * byte_us(baud) * NOMINAL_TICKS_PER_US
        self._buffer = b""
        self._broken = False
        self._last_counts: NDArray[np.int16] | None = None

    @property
    def waiting_bytes(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes, *, last: bool = False) -> list[Frames]:
        """With `last`, the stream has ended and no frame is held back."""
        self._buffer += data
        pieces = []
        while self.aligned or self._realign():
            words = self._words(len(self._buffer) // FRAME_BYTES)
            counts = words[:, 1:].view(np.int16) >> 4
            sound = self._sound_prefix(words)
            self.aligned = sound == len(words)
            kept = max(sound - _SUSPECT_FRAMES, 0)
            if last or not self.aligned:
                while kept < sound and self._similar(
                    counts[kept], counts[kept - 1] if kept else self._last_counts
                ):
                    kept += 1
            if kept:
                pieces.append(Frames(words[:kept, 0], counts[:kept], self._broken))
                self._broken = False
                self._last_counts = counts[kept - 1]
            self._buffer = self._buffer[kept * FRAME_BYTES :]
            if self.aligned:
                break
            self._broken = True
        return pieces

    def _words(self, frames: int) -> NDArray[np.uint16]:
        return np.frombuffer(self._buffer, "<u2", frames * 9).reshape(frames, 9)

    def _plausible(self, steps: NDArray[np.uint16]) -> NDArray[np.bool_]:
        return (steps >= int(0.5 * self._wire_ticks)) & (steps <= int(2.5 * self._wire_ticks))

    def _sound_prefix(self, words: NDArray[np.uint16]) -> int:
        sound = np.bitwise_or.reduce(words[:, 1:], axis=1) & 0xF == 0
        sound[1:] &= self._plausible(words[1:, 0] - words[:-1, 0])
        return len(sound) if sound.all() else int(sound.argmin())

    @staticmethod
    def _similar(counts: NDArray[np.int16], neighbour: NDArray[np.int16] | None) -> bool:
        return neighbour is not None and int(np.abs(counts - neighbour).max()) <= _SIMILAR_COUNTS

    def _realign(self) -> bool:
        proof_bytes = _PROOF_FRAMES * FRAME_BYTES
        while len(self._buffer) >= proof_bytes:
            raw = np.frombuffer(self._buffer[:_SEARCH_BYTES], np.uint8).astype(np.uint16)
            starts = np.arange(len(raw) - proof_bytes + 1)
            places = starts[:, None] + np.arange(0, proof_bytes, 2)
            words = (raw[places] | raw[places + 1] << 8).reshape(len(starts), _PROOF_FRAMES, 9)
            proven = ~(words[:, :, 1:] & 0xF).any(axis=(1, 2))
            proven &= self._plausible(np.diff(words[:, :, 0])).all(axis=1)
            skipped = int(proven.argmax()) if proven.any() else len(starts)
            self._buffer = self._buffer[skipped:]
            self._broken |= skipped > 0
            if proven.any():
                if self._broken and not self._first_is_sound(words[skipped]):
                    self._buffer = self._buffer[FRAME_BYTES:]
                self.aligned = True
                return True
        return False

    def _first_is_sound(self, words: NDArray[np.uint16]) -> bool:
        counts = words[:2, 1:].view(np.int16) >> 4
        step = int(np.diff(words[:2, 0])[0])
        return self._similar(counts[0], counts[1]) and step <= _SIMILAR_STEP * self._wire_ticks
