"""Asks a meter for one reading at a time. Replies have no checksum, so each is validated."""

from collections.abc import Callable

from labconsole.power.meter import Lost, MeterUnusable, Output
from labconsole.power.pmd.link import Link
from labconsole.power.readings import SampleBatch

_REPLY_SECONDS = 0.5
_FAILURES = 4


def stopped_answering(link: Link) -> MeterUnusable:
    return MeterUnusable(f"The meter on {link.port.path} has stopped answering", "Replug it")


class Poller:
    """`decode` gives None for a reply that cannot be right."""

    def __init__(
        self,
        link: Link,
        command: bytes,
        reply_bytes: int,
        decode: Callable[[bytes, int], SampleBatch | None],
    ) -> None:
        self._link = link
        self._command = command
        self._reply_bytes = reply_bytes
        self._decode = decode
        self._failures = 0
        self._held: SampleBatch | None = None

    def poll(self) -> list[Output]:
        # A stray byte after a reply means that one was added inside it, so each waits one turn.
        outputs: list[Output] = []
        if self._link.receive():
            self._link.receive_until_quiet(0.01, 0.1)
            outputs.append(Lost("The meter sent bytes that were not asked for"))
            self._failures += 1
        elif self._held is not None:
            outputs.append(self._held)
            self._failures = 0
        asked_us = self._link.now_us()
        reply = self._link.ask(self._command, self._reply_bytes, _REPLY_SECONDS)
        self._held = self._decode(reply, asked_us) if len(reply) == self._reply_bytes else None
        if self._held is None:
            outputs.append(Lost("A reply from the meter was damaged or missing"))
            self._failures += 1
        if self._failures >= _FAILURES:
            raise stopped_answering(self._link)
        return outputs

    def first_sample(self) -> SampleBatch:
        while self._held is None:
            self.poll()
        return self._held

    def several_samples(self, count: int) -> SampleBatch:
        samples: list[SampleBatch] = []
        while len(samples) < count:
            samples += [output for output in self.poll() if isinstance(output, SampleBatch)]
        return SampleBatch.join(samples)
