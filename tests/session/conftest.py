from pathlib import Path

import pytest

from labconsole.session import events as ev
from labconsole.session.opening import start_recording
from tests.session.scripted import ScriptedMeter


class Scene:
    """A real recorder on a real file, with one run begun."""

    def __init__(self, path, model="model"):
        self.path, self.heard, self.meter = Path(path), [], ScriptedMeter()
        self.recorder = start_recording(self.path, self.heard.append)
        self.recorder.attach(self.meter)
        self.emit(ev.RunQueued, 1, "uid", "stream", model, model)
        self.emit(ev.RunStarted, 1, 1, 0, 1, "cpu")

    def emit(self, kind, *fields):
        self.recorder.emit(kind(self.recorder.now_us(), *fields))

    def phase(self, name, segment=0):
        return self.recorder.phase(name, run_id=1, attempt=1, segment=segment, billed=True)

    def segment(self, number, train=2.0, infer=0.5, accuracy=0.8, loss=0.5):
        for name, seconds in (("train", train), ("infer", infer)):
            with self.phase(name, number):
                self.meter.draw(seconds)
        self.score(number, accuracy, loss)

    def score(self, number, accuracy=0.8, loss=0.5):
        scores = (accuracy, accuracy, loss, 0.9, None, None, None, 10, [accuracy])
        self.emit(ev.SegmentFinished, 1, 1, number, 85, 15, 3, *scores)

    def end(self):
        self.emit(ev.RunEnded, 1, 1, "done")
        self.recorder.close()
        return self.path


@pytest.fixture
def new_scene():
    scenes = []

    def make(path="s.duckdb", **options):
        scenes.append(Scene(path, **options))
        return scenes[-1]

    yield make
    for scene in scenes:
        scene.recorder.close()


@pytest.fixture
def scene(new_scene):
    return new_scene()
