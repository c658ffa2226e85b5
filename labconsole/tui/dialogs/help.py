"""The help screen."""

from itertools import groupby
from textwrap import wrap

from labconsole.tui.dialogs.base import MessageDialog
from labconsole.tui.keys import Command
from labconsole.tui.widgets.lines import Span, Spans

_LINE_CELLS = 75  # in an 80-column terminal
_START = (
    "Each model learns from a dataset one segment at a time, and is scored on the same test rows "
    "after each. With a time column it predicts each segment before learning it instead. "
    "Incremental models see only the new segment; the others are retrained on everything so far, "
    "or as their policy says. The meter gives what that cost."
)
_FIRST_KEYS = {
    "space": "Tick a dataset or a model",
    "enter": "A dataset's shape and target, a model's settings, or a run in full",
    "r": "Run what is ticked",
    "g": "Pick a question, and get a plan that answers it",
    "↓ !": "Beside a name: it needs a download, or an extra that is not installed",
    "[-]": "A model that cannot run here, or on a ticked dataset",
    "tab": "Move between lists and panes; ← → scroll a wide table",
}
_TERMS = {
    "bal.acc": "Balanced accuracy at the end; in time order, over all predicted rows",
    "R2": "R squared, for a target that is a number: 1 is exact, 0 is its mean",
    "RMSE MAE": "Root mean squared and mean absolute error, in the target's units",
    "energy": "Joules of training and inference, summed over the segments",
    "est. emul.": "Estimated from CPU time, or emulated: not measured",
    "*": "Flagged, as when a phase had under two samples; the last column says why",
    "†": "Other processes disturbed the run; it stays in the mean",
    "95%": "The mean's interval; blank where the runs say nothing of it",
    "n/a": "Unknown, which is never shown as 0",
    ">": "Before a name: the model that the answer recommends",
    "★": "The best mean on the same data; several stars are a tie",
    "☆": "The best figure, but untested (set Repeats under o) or in doubt",
    "◆": "On a curve: the model was fitted again here",
    "● ○": "On the Pareto front, or beaten on score and energy both",
    "net energy": "Energy less what the machine draws at idle",
    "NetScore-T": "Mean over segments of a score (or 1 / loss) over log10(joules + 1)",
    "prequential": "Accuracy on each segment before training on it",
    "backward": "Its transfer: what later training did to earlier segments",
    "forward": "Its transfer: accuracy above chance on a task before it is learned",
    "forgetting": "The fall from the best accuracy on earlier segments",
    "kept state": "What the model keeps from one segment to the next",
    "membership": "Its AUC: how well a row's loss shows that it was trained on; 0.5 is chance",
    "found": "The share of trained rows that the loss gives away at 1% false alarms",
    "kept": "The share of trained rows that stand in the kept state",
}


def help_dialog() -> MessageDialog:
    sections = {"First steps": _FIRST_KEYS.items(), "Reading the results": _TERMS.items()}
    groups = groupby(Command, lambda command: command.group)
    keys = {title: [(command.key, command.about) for command in group] for title, group in groups}
    lines: list[Spans] = [[Span(_START)]]
    for title, entries in [*sections.items(), *keys.items()]:
        width = max(len(name) for name, _ in entries) + 2
        lines += [[], [Span(title, "bold")]]
        for name, meaning in entries:
            for at, line in enumerate(wrap(meaning, _LINE_CELLS - width)):
                lines.append([Span(("" if at else name).ljust(width), "accent"), Span(line)])
    return MessageDialog("Help · ↑ ↓ scroll", lines, "-help")
