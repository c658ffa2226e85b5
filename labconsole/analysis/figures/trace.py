"""Draws the power of single runs, with their phases shaded."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from labconsole.analysis.comparison import Comparison
from labconsole.analysis.figures import canvas
from labconsole.analysis.figures.canvas import Looks, Picture
from labconsole.power.identity import sources_in
from labconsole.results import wording
from labconsole.results.options import ReportOptions
from labconsole.session.events import PowerSamples
from labconsole.session.reading.playback import read_samples
from labconsole.session.reading.reader import Sessions

_COLUMNS = 1000
_SHADES = {
    "train": ("Training", canvas.BLUE_SHADE),
    "infer": ("Inference", canvas.ORANGE_SHADE),
    "watch": ("Watching for drift", canvas.GREEN_SHADE),
}
_PHASES = """
SELECT phase, t_start, t_end, idle_watts, meter_id, energy_source FROM phases
WHERE session = ? AND run_id = ? AND billed AND t_end IS NOT NULL
QUALIFY attempt = max(attempt) OVER ()
"""

Line = NDArray[np.float64]  # rows of seconds and watts; unknown watts break it


@dataclass(frozen=True, eq=False)
class _RunTrace:
    run: pd.Series
    dataset: str  # as a title names it
    phases: pd.DataFrame
    line: Line


def pictures(comparison: Comparison, looks: Looks, sessions: Sessions) -> Iterator[Picture]:
    """Takes runs of the reference and of the most accurate other model, on one dataset."""
    runs = comparison.runs[comparison.runs["joules"].notna()]
    if runs.empty:
        return
    others = runs["label"] != comparison.reference
    runs = runs.assign(other=others, peers=runs.groupby("dataset")["label"].transform("nunique"))
    first = runs.sort_values(["other", "peers"], ascending=[True, False], kind="stable").iloc[0]
    peers = runs[(runs["dataset"] == first["dataset"]) & (runs["label"] != first["label"])]
    peers = peers.assign(
        same_seed=peers["seed"] == first["seed"],
        accuracy=peers.groupby("label")[comparison.measures.headline.key].transform("mean")
        * comparison.measures.headline.sign,
    ).sort_values(["same_seed", "accuracy"], ascending=False, kind="stable")
    chosen = [first, *(run for _, run in peers.head(1).iterrows())]
    if traces := [trace for run in chosen if (trace := _read(sessions, run, comparison))]:
        yield Picture(
            "power_trace",
            "power",
            "Power during a run",
            "Where samples outnumber the figure's columns, each column spans their lowest and "
            "highest. Unshaded time, such as scoring, is not billed, and a gap in the line is a "
            "gap in the samples.",
            partial(_draw, looks, traces),
            pd.concat(map(_points, traces)),
        )


def _read(sessions: Sessions, run: pd.Series, comparison: Comparison) -> _RunTrace | None:
    phases = sessions.frame(_PHASES, [run["session"], int(run["run_id"])])
    if phases.empty:
        return None
    start, end = phases["t_start"].min(), phases["t_end"].max()
    # A slow meter's nearest samples may lie well outside a short run.
    chunks = read_samples(
        sessions, run["session"], start_us=int((start - 1) * 1e6), end_us=int((end + 1) * 1e6)
    )
    parts, stretch, last = [], None, None
    for chunk in chunks:
        if chunk.meter_id != phases["meter_id"].iloc[0]:
            continue
        if chunk.stretch_id != stretch:
            parts.append(np.full((1, 2), np.nan))
            stretch, last = chunk.stretch_id, None
        parts.append(_reduce(_line(chunk, last) - (start, 0), (end - start) / _COLUMNS))
        last = chunk.t_us[-1] / 1e6
    if not parts:
        return None
    shifted = phases.assign(t_start=phases["t_start"] - start, t_end=phases["t_end"] - start)
    dataset = canvas.shorten(comparison.named([run["dataset"]]), 56)
    return _RunTrace(run, dataset, shifted, np.vstack(parts))


def _line(chunk: PowerSamples, previous: float | None) -> Line:
    seconds, watts = chunk.t_us / 1e6, chunk.watts @ chunk.layout.weights()
    if not chunk.layout.averaged:
        return np.column_stack([seconds, watts])
    # Each sample is the mean since the one before it, so it is drawn as a step back to that one.
    starts = np.concatenate([[seconds[0] if previous is None else previous], seconds[:-1]])
    steps = np.column_stack([np.column_stack([starts, seconds]).ravel(), np.repeat(watts, 2)])
    return steps[2:] if previous is None else steps


def _reduce(line: Line, width: float) -> Line:
    """Keeps the first, lowest, highest and last point of each column, so that no spike is lost."""
    if len(line) < 4 or width <= 0:
        return line
    columns = np.floor(line[:, 0] / width)
    firsts = np.flatnonzero(np.diff(columns, prepend=np.nan))
    lasts = np.append(firsts[1:], len(line)) - 1
    by_watts = np.lexsort((line[:, 1], columns))
    return line[np.unique([firsts, lasts, by_watts[firsts], by_watts[lasts]])]


def _points(trace: _RunTrace) -> pd.DataFrame:
    names = {key: trace.run[key] for key in ("dataset", "label", "seed", "energy_source")}
    points = pd.DataFrame(trace.line, columns=["seconds", "watts"]).dropna()
    return points.assign(**names).rename(columns={"label": "model"})


def _draw(looks: Looks, traces: list[_RunTrace], width: float = canvas.WIDTH) -> Figure:
    sources = sources_in(source for t in traces for source in t.phases["energy_source"])
    note = wording.energy_note(sources, ReportOptions(), "Power")
    note += " Each panel has its own scale of time." if len(traces) > 1 else ""
    y_title = wording.capitalised(f"{wording.energy_caveat(sources)} power (W)".strip())
    figure = canvas.new_figure(width, 1.7 * len(traces) + 0.5, note)
    panels = figure.subplots(len(traces), sharey=True, squeeze=False)[:, 0]
    drawn = {phase for trace in traces for phase in trace.phases["phase"]}
    handles: dict[str, Artist] = {
        label: Patch(color=shade, linewidth=0)
        for phase, (label, shade) in _SHADES.items()
        if phase in drawn
    }
    peak = 0.0
    for axes, trace in zip(panels, traces, strict=True):
        for phase, (_, shade) in _SHADES.items():
            if (phases := trace.phases[trace.phases["phase"] == phase]).empty:
                continue
            spans = list(zip(phases["t_start"], phases["t_end"] - phases["t_start"], strict=True))
            axes.broken_barh(spans, (0, 1), facecolor=shade, transform=axes.get_xaxis_transform())
        run, length = trace.run, trace.phases["t_end"].max()
        axes.plot(*trace.line.T, color=looks.colour(run["label"]), linewidth=0.7)
        if not pd.isna(idle := trace.phases["idle_watts"].iloc[0]):
            handles["Idle"] = axes.axhline(idle, color=canvas.MUTED, linestyle=":", linewidth=0.8)
        seed = "" if pd.isna(run["seed"]) else f", seed {int(run['seed'])}"
        title = f"{looks.label(run['label'])} on {trace.dataset}{seed}"
        axes.set_title(canvas.wrapped(title, 0.8 * width))
        axes.set(xlim=(-0.02 * length, 1.02 * length), ylabel=y_title)
        peak = max(peak, _peak(trace.line, length))
    panels[0].set_ylim(0, 1.08 * peak or 1)
    panels[-1].set_xlabel("Time since the run's first phase (s)")
    if handles:
        columns = 4 if width > canvas.NARROW else 2
        figure.legend(
            list(handles.values()), list(handles), loc="outside upper right", ncols=columns
        )
    return figure


def _peak(line: Line, length: float) -> float:
    """Gives the highest point in view, counting the neighbour on either side."""
    known = line[~np.isnan(line[:, 1])]
    first, last = np.searchsorted(known[:, 0], [0, length])
    return float(known[max(first - 1, 0) : last + 1, 1].max(initial=0))
