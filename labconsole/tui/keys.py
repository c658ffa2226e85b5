"""Lists every command with its keys. The bindings, footer, help and palette all come from here.

`commands.py` says what each one does, and when it applies.
"""

# ruff: noqa: E501  (one command a line)

from enum import Enum

from textual.binding import Binding, BindingType


def _key_name(key: str) -> str:
    signs = {
        "question_mark": "?", "exclamation_mark": "!", "slash": "/", "plus": "+", "minus": "-",
        "left_square_bracket": "[", "right_square_bracket": "]", "comma": ",", "full_stop": ".",
        "less_than_sign": "<", "greater_than_sign": ">", "escape": "esc",
    }  # fmt: skip
    if key[1:].isdecimal():
        return key.upper()
    return signs.get(key, key.replace("ctrl+", "^"))


class Command(Enum):
    """Each has a group, its keys as Textual names them, a label and a line of help."""

    # fmt: off
    QUESTION = "Choose", "g", "Question", "Pick a question, and get a plan that answers it"
    SEARCH = "Choose", "slash", "Search", "Search, or type a path, openml:ID or module:Class"
    ADD_FILE = "Choose", "f", "File", "Add a data file"
    OPTIONS = "Choose", "o", "Options", "Seeds, row order, decision, meter and all the rest"
    COMMAND_LINE = "Choose", "l", "Command", "Show the equivalent labconsole run line"
    OPEN_PLAN = "Choose", "ctrl+o", "Open plan", "Take the choices from a plan file"
    SAVE_PLAN = "Choose", "ctrl+s", "Save plan", "Save the choices as a plan file"

    RUN = "Run", "r", "Run", "Run the choices; during a run, queue those that are new"
    ESTIMATE = "Run", "h", "How long", "Estimate how long r would take; in a stored session, R"
    PAUSE = "Run", "p", "Pause", "Pause after this segment, or go on"
    SKIP = "Run", "k", "Skip", "Skip this run; in the queue, the highlighted one"
    CANCEL_ALL = "Run", "c", "Cancel all", "Cancel this run and the whole queue"
    RESUME = "Run", "R", "Resume", "Finish the interrupted session in view"
    RETRY = "Run", "F", "Retry failed", "Try the failed runs of the session in view again"
    ADD_MODELS = "Run", "M", "Add models", "Add the ticked models to the session in view"
    ADD_SEEDS = "Run", "N", "Add seeds", "Run the session in view again with more seeds"
    CONTROL = "Run", "C", "Pause or stop", "Pause or stop a plan that another process is running"
    NEW_SESSION = "Run", "n", "New session", "Close this recording; r starts another"
    QUIET = "Run", "u", "Quiet", "Quiet mode: draw nothing during measured phases"

    ZOOM_IN = "Power", "plus,equals_sign", "Zoom in", "Show a shorter time"
    ZOOM_OUT = "Power", "minus", "Zoom out", "Show a longer time, up to the whole session"
    CHANNELS = "Power", "m", "Channels", "Total, CPU and GPU, or each channel"
    CHECK_METER = "Power", "K", "Check meter", "Test the meter against a known load, for half a minute"

    SORT = "Results", "s", "Sort", "Sort by the next column; or click a heading"
    REVERSE = "Results", "S", "Reverse", "Reverse the order"
    AVERAGE = "Results", "a", "Average", "Runs; means with their intervals; means on each dataset"
    RANK_BY = "Results", "B", "Rank by", "Choose the score that the stars, the answer and the report follow"
    ANSWER = "Results", "W", "Evidence", "The answer, with the leaders on each dataset and their tests"
    WARNINGS = "Results", "exclamation_mark", "Warnings", "What may make these figures wrong"
    ANNOTATE = "Results", "T", "Annotate", "Note, tag, rename or exclude the highlighted run, or undo that"
    EXPORT_CSV = "Results", "e", "Export", "Export the table as CSV"
    EXPORT_JSON = "Results", "E", "Export JSON", "Export the table as JSON"
    SERVING = "Results", "V", "Serving", "Joules and latency of a prediction at each batch size"
    ADVISE = "Results", "A", "Advise", "Which model costs least a year at your volume"
    DEPLOY = "Results", "D", "Deploy", "Make a folder in which the recommended model predicts and learns"
    REPORT = "Results", "w", "Report", "Write the HTML report of this session"
    FULL_REPORT = "Results", "X", "Full report", "Write the report with every table and figure, in every format"

    PLAY = "Playback", "p,space", "Play", "Play or pause"
    STEP_BACK = "Playback", "left_square_bracket", "Back", "One segment back"
    STEP = "Playback", "right_square_bracket", "Step", "One segment on"
    REWIND = "Playback", "comma", "Rewind", "A twentieth back; or click the bar"
    FORWARD = "Playback", "full_stop", "Forward", "A twentieth on"
    SLOWER = "Playback", "less_than_sign", "Slower", "Play more slowly"
    FASTER = "Playback", "greater_than_sign", "Faster", "Play faster"
    GO_TO = "Playback", "g", "Go to", "Go to a time"
    TAKE_PLAN = "Playback", "P", "Take plan", "Take the choices from this session's plan"
    LEAVE_PLAYBACK = "Playback", "x", "Leave", "Leave playback for the live console"
    OPEN_SESSION = "Playback", "O", "Open file", "Play back a session file from any folder"

    RUN_QUERY = "SQL", "f5,ctrl+r", "Run", "Run the query"
    SCOPE = "SQL", "f6", "Scope", "Query this session, or all in sessions/"

    CHOOSE_PANE = "View", "1", "Choose", "Go to the datasets and models; Tab changes lists"
    POWER_PANE = "View", "2", "Power", "Go to the power trace"
    PROGRESS_PANE = "View", "3", "Progress", "Go to the queue"
    RESULTS_PANE = "View", "4", "Results", "Go to the results"
    LAB_PAGE = "View", "f2", "Lab", "The four panes"
    SQL_PAGE = "View", "f3,5", "SQL", "Query the sessions"
    SESSIONS_PAGE = "View", "f4,6", "Sessions", "Search, play back and resume all your sessions"
    BACK = "View", "escape", "Back", "Cancel a query, shrink a pane, or return to the lab"
    ENLARGE = "View", "z", "Enlarge", "Enlarge the focused pane, or shrink it again"
    NEXT_VIEW = "View", "v", "View", "What the pane has no room for: a chart, or the whole table"
    SIDEBAR = "View", "b", "Sidebar", "Hide or show the choices"
    THEME = "View", "t", "Theme", "Light or dark"
    PALETTE = "View", "ctrl+p", "Commands", "Find any command by name"
    HELP = "View", "question_mark,f1", "Help", "The keys, and how to read the results"
    QUIT = "View", "q", "Quit", "Quit; during a run, it offers to leave it running"
    # fmt: on

    def __init__(self, group: str, keys: str, label: str, about: str) -> None:
        self.group, self.keys, self.label, self.about = group, keys, label, about
        self.key = _key_name(keys.partition(",")[0])  # the one that is shown

    @property
    def action(self) -> str:
        """The Textual action that makes the screen carry out this command."""
        return f"command({self.name!r})"


def bindings() -> list[BindingType]:
    # Without priority, the SQL editor would take the key of SCOPE for itself.
    return [
        Binding(command.keys, command.action, command.label, priority=command is Command.SCOPE)
        for command in Command
    ]
