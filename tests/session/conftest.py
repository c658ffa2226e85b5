from dataclasses import replace
from pathlib import Path

import pytest

from labconsole.session import events as ev
from labconsole.session.writing.start import start_recording
from tests.session.scripted import ScriptedMeter


class Scene:
    """A real recorder on a real file, with one run begun."""

    def __init__(self, path, model="model", also=None, **info):
        self.path, self.heard = Path(path), []
        self.recorder = start_recording(self.path, self.heard.append)
        self.meter = ScriptedMeter()
        self.second = ScriptedMeter(watts=also) if also else None
        if self.second:
            self.second.now_us = self.meter.now_us
        self.meter.info = replace(self.meter.info, **info)
        self.recorder.attach(self.meter, also=self.second)
        self.emit(ev.RunQueued, 1, "uid", "stream", model, model)
        self.emit(ev.RunStarted, 1, 1, 0, 1, "cpu")

    def emit(self, kind, *fields, **named):
        self.recorder.emit(kind(self.recorder.now_us(), *fields, **named))

    def phase(self, name, segment=0):
        return self.recorder.phase(name, run_id=1, attempt=1, segment=segment, billed=True)

    def segment(self, number, train=2.0, infer=0.5, accuracy=0.8, loss=0.5):
        for name, seconds in (("train", train), ("infer", infer)):
            with self.phase(name, number):
                self.meter.draw(seconds)
        self.score(number, accuracy, loss)

    def score(self, number, accuracy=0.8, loss=0.5):
        scores = {"balanced_accuracy": accuracy, "log_loss": loss, "state_bytes": 10}
        self.emit(ev.SegmentFinished, 1, 1, number, 85, 15, 3, retention=[accuracy], scores=scores)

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
