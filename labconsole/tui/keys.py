"""Every command once. The bindings, the footer, the help and the palette all come from here."""

# ruff: noqa: E501  (one command a line)

from dataclasses import dataclass

from textual.binding import Binding, BindingType


@dataclass(frozen=True)
class Command:
    action: str  # CONTROLLER.METHOD, with any arguments
    keys: str  # as Textual names them; the first is the one shown
    label: str
    help: str

    @property
    def key(self) -> str:
        return key_name(self.keys.partition(",")[0])


def key_name(key: str) -> str:
    signs = {
        "question_mark": "?", "exclamation_mark": "!", "slash": "/", "plus": "+", "minus": "-",
        "left_square_bracket": "[", "right_square_bracket": "]", "comma": ",", "full_stop": ".",
        "less_than_sign": "<", "greater_than_sign": ">", "escape": "esc",
    }  # fmt: skip
    if key[1:].isdecimal():
        return key.upper()
    return signs.get(key, key.replace("ctrl+", "^"))


GROUPS = {
    "Choose": (
        Command("questions.ask", "g", "Question", "Pick a question, and get a plan that answers it"),
        Command("choosing.search", "slash", "Search", "Search, or type a path, openml:ID or module:Class"),
        Command("choosing.add_file", "f", "File", "Add a data file"),
        Command("choosing.options", "o", "Options", "Seeds, row order, decision, meter and all the rest"),
        Command("choosing.command_line", "l", "Command", "Show the equivalent labconsole run line"),
        Command("choosing.open_plan", "ctrl+o", "Open plan", "Take the choices from a plan file"),
        Command("choosing.save_plan", "ctrl+s", "Save plan", "Save the choices as a plan file"),
    ),
    "Run": (
        Command("runs.run", "r", "Run", "Run the choices; during a run, queue those that are new"),
        Command("runs.pause", "p", "Pause", "Pause after this segment, or go on"),
        Command("runs.skip", "k", "Skip", "Skip this run; in the queue, the highlighted one"),
        Command("runs.cancel_all", "c", "Cancel all", "Cancel this run and the whole queue"),
        Command("resuming.resume", "R", "Resume", "Finish the interrupted session in view"),
        Command("resuming.retry", "F", "Retry failed", "Try the failed runs of the session in view again"),
        Command("resuming.add_models", "M", "Add models", "Add the ticked models to the session in view"),
        Command("runs.new_session", "n", "New session", "Close this recording; r starts another"),
        Command("view.quiet", "u", "Quiet", "Quiet mode: draw nothing during measured phases"),
    ),
    "Power": (
        Command("view.zoom(-1)", "plus,equals_sign", "Zoom in", "Show a shorter time"),
        Command("view.zoom(1)", "minus", "Zoom out", "Show a longer time, up to the whole session"),
        Command("view.traces", "m", "Channels", "Total, CPU and GPU, or each channel"),
        Command("meter.check", "K", "Check meter", "Test the meter against a known load, for half a minute"),
    ),
    "Results": (
        Command("results.sort", "s", "Sort", "Sort by the next column; or click a heading"),
        Command("results.reverse", "S", "Reverse", "Reverse the order"),
        Command("results.average", "a", "Average", "Runs; means with their intervals; means on each dataset"),
        Command("outcome.explain", "W", "Who won", "What won on each dataset, and whether that is sure"),
        Command("outcome.warnings", "exclamation_mark", "Warnings", "What makes these figures doubtful"),
        Command("export.table('csv')", "e", "Export", "Export the table as CSV"),
        Command("export.table('json')", "E", "Export JSON", "Export the table as JSON"),
        Command("results.serving", "V", "Serving", "Joules and latency of a prediction at each batch size"),
        Command("advice.ask", "A", "Advise", "Which model costs least a year at your volume"),
        Command("export.report", "w", "Report", "Write the HTML report of this session"),
        Command("export.report(True)", "X", "Full report", "Write the report with every figure, also as PDF and PNG"),
    ),
    "Playback": (
        Command("playback.play", "p,space", "Play", "Play or pause"),
        Command("playback.step(-1)", "left_square_bracket", "Back", "One segment back"),
        Command("playback.step(1)", "right_square_bracket", "Step", "One segment on"),
        Command("playback.seek(-1)", "comma", "Rewind", "A twentieth back; or click the bar"),
        Command("playback.seek(1)", "full_stop", "Forward", "A twentieth on"),
        Command("playback.speed(-1)", "less_than_sign", "Slower", "Play more slowly"),
        Command("playback.speed(1)", "greater_than_sign", "Faster", "Play faster"),
        Command("playback.go_to", "g", "Go to", "Go to a time"),
        Command("playback.take_plan", "P", "Take plan", "Take the choices from this session's plan"),
        Command("playback.live", "x", "Leave", "Leave playback for the live console"),
        Command("playback.open_file", "O", "Open file", "Play back a session file from any folder"),
    ),
    "SQL": (
        Command("view.query", "f5,ctrl+r", "Run", "Run the query"),
        Command("view.scope", "f6", "Scope", "Query this session, or all in sessions/"),
    ),
    "View": (
        Command("view.pane('choose')", "1", "Choose", "Go to the datasets and models; Tab changes lists"),
        Command("view.pane('power')", "2", "Power", "Go to the power trace"),
        Command("view.pane('progress')", "3", "Progress", "Go to the queue"),
        Command("view.pane('results')", "4", "Results", "Go to the results"),
        Command("view.page('lab')", "f2", "Lab", "The four panes"),
        Command("view.page('sql')", "f3,5", "SQL", "Query the sessions"),
        Command("view.page('sessions')", "f4,6", "Sessions", "Browse, play back and resume sessions"),
        Command("view.back", "escape", "Back", "Cancel a query, shrink a pane, or return to the lab"),
        Command("view.enlarge", "z", "Enlarge", "Enlarge the focused pane, or shrink it again"),
        Command("view.next_view", "v", "View", "What the pane has no room for: a chart, or the whole table"),
        Command("view.sidebar", "b", "Sidebar", "Hide or show the choices"),
        Command("view.theme", "t", "Theme", "Light or dark"),
        Command("view.palette", "ctrl+p", "Commands", "Find any command by name"),
        Command("view.help", "question_mark,f1", "Help", "The keys, and how to read the results"),
        Command("runs.leave", "q", "Quit", "Quit; it asks first if a run is going on"),
    ),
}  # fmt: skip
COMMANDS = {command.action: command for group in GROUPS.values() for command in group}

# The SQL editor would take these keys for itself.
_BEFORE_THE_EDITOR = ("view.scope",)


def as_action(command: str) -> str:
    """The Textual action that makes the screen carry out a command."""
    return f"command({command!r})"


def bindings() -> list[BindingType]:
    return [
        Binding(
            command.keys, as_action(action), command.label, priority=action in _BEFORE_THE_EDITOR
        )
        for action, command in COMMANDS.items()
    ]
