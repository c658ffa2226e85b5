"""Every command once. The bindings, the footer, the help and the palette all come from here."""

from dataclasses import dataclass

from textual.binding import Binding, BindingType


@dataclass(frozen=True)
class Command:
    action: str  # of the console's screen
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
        Command("search", "slash", "Search", "Search, or type a path, openml:ID or module:Class"),
        Command("add_file", "f", "File", "Add a data file"),
        Command("options", "o", "Options", "Seeds, row order, decision, meter and all the rest"),
        Command("command_line", "l", "Command", "Show the equivalent labconsole run line"),
        Command("open_plan", "ctrl+o", "Open plan", "Take the choices from a plan file"),
        Command("save_plan", "ctrl+s", "Save plan", "Save the choices as a plan file"),
    ),
    "Run": (
        Command("run", "r", "Run", "Run the choices, or add them to the queue"),
        Command("pause", "p", "Pause", "Pause after this segment, or go on"),
        Command("skip", "k", "Skip", "Skip this run; in the queue, the highlighted one"),
        Command("cancel_all", "c", "Cancel all", "Cancel this run and the whole queue"),
        Command("resume", "R", "Resume", "Finish the interrupted session in view"),
        Command("new_session", "n", "New session", "Close this recording; r starts another"),
        Command("quiet", "u", "Quiet", "Quiet mode: draw nothing during measured phases"),
    ),
    "Power": (
        Command("zoom(-1)", "plus,equals_sign", "Zoom in", "Show a shorter time"),
        Command("zoom(1)", "minus", "Zoom out", "Show a longer time, up to the whole session"),
        Command("traces", "m", "Channels", "Total, CPU and GPU, or each channel"),
    ),
    "Results": (
        Command("sort", "s", "Sort", "Sort by the next column; or click a heading"),
        Command("reverse", "S", "Reverse", "Reverse the order"),
        Command("average", "a", "Average", "One row for each run, or the mean for each model"),
        Command("warnings", "exclamation_mark", "Warnings", "What makes these figures doubtful"),
        Command("export('csv')", "e", "Export", "Export the table as CSV"),
        Command("export('json')", "E", "Export JSON", "Export the table as JSON"),
        Command("report", "w", "Report", "Write the HTML report of this session"),
    ),
    "Playback": (
        Command("play", "p,space", "Play", "Play or pause"),
        Command("step(-1)", "left_square_bracket", "Back", "One segment back"),
        Command("step(1)", "right_square_bracket", "Step", "One segment on"),
        Command("seek(-1)", "comma", "Rewind", "A twentieth back; or click the bar"),
        Command("seek(1)", "full_stop", "Forward", "A twentieth on"),
        Command("speed(-1)", "less_than_sign", "Slower", "Play more slowly"),
        Command("speed(1)", "greater_than_sign", "Faster", "Play faster"),
        Command("go_to", "g", "Go to", "Go to a time"),
        Command("take_plan", "P", "Take plan", "Take the choices from this session's plan"),
        Command("live", "x", "Leave", "Leave playback for the live console"),
        Command("open_session", "O", "Open file", "Play back a session file from any folder"),
    ),
    "SQL": (
        Command("query", "f5,ctrl+r", "Run", "Run the query"),
        Command("scope", "f6", "Scope", "Query this session, or all in sessions/"),
    ),
    "View": (
        Command("pane('choose')", "1", "Choose", "Go to the datasets and models"),
        Command("pane('power')", "2", "Power", "Go to the power trace"),
        Command("pane('progress')", "3", "Progress", "Go to the queue"),
        Command("pane('results')", "4", "Results", "Go to the results"),
        Command("page('lab')", "f2", "Lab", "The four panes"),
        Command("page('sql')", "f3,5", "SQL", "Query the sessions"),
        Command("page('sessions')", "f4,6", "Sessions", "Browse, play back and resume sessions"),
        Command("back", "escape", "Back", "Cancel a query, shrink a pane, or return to the lab"),
        Command("enlarge", "z", "Enlarge", "Enlarge the focused pane, or shrink it again"),
        Command("next_view", "v", "View", "In a small pane: the curves, or the scatter"),
        Command("sidebar", "b", "Sidebar", "Hide or show the choices"),
        Command("theme", "t", "Theme", "Light or dark"),
        Command("palette", "ctrl+p", "Commands", "Find any command by name"),
        Command("help", "question_mark,f1", "Help", "The keys, and how to read the results"),
        Command("leave", "q", "Quit", "Quit; it asks first if a run is going on"),
    ),
}  # fmt: skip
COMMANDS = {command.action: command for group in GROUPS.values() for command in group}

# The SQL editor would take these keys for itself.
_BEFORE_THE_EDITOR = ("scope",)


def bindings() -> list[BindingType]:
    return [
        Binding(command.keys, action, command.label, priority=action in _BEFORE_THE_EDITOR)
        for action, command in COMMANDS.items()
    ]
