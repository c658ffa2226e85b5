"""The console's screen: which commands apply when, and how it starts."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual.actions import parse
from textual.binding import BindingType
from textual.widgets import Input

from labconsole.learners import registry
from labconsole.learners.info import ModelInfo
from labconsole.tui import keys
from labconsole.tui.actions.reporting import Reporting
from labconsole.tui.bars import Hint
from labconsole.tui.dialogs.base import Question
from labconsole.tui.state.memory import Memory

if TYPE_CHECKING:
    from labconsole.tui.feeds.live import LiveFeed


def _actions(group: str) -> set[str]:
    return {command.action.partition("(")[0] for command in keys.GROUPS[group]}


_LIVE_ONLY = _actions("Choose") | {"run", "pause", "skip", "cancel_all", "new_session"}
_PLAYBACK_ONLY = _actions("Playback") - {"open_session"}
_LAB_ONLY = (
    _LIVE_ONLY
    | _PLAYBACK_ONLY
    | _actions("Power")
    | {"sort", "reverse", "average", "next_view", "sidebar"}
)


class ConsoleScreen(Reporting):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings()

    def __init__(self, memory: Memory, session: Path | None) -> None:
        super().__init__(memory)
        self._session = session

    def on_mount(self) -> None:
        self.call_after_refresh(self._start)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in _LAB_ONLY and self.page != "lab":
            return False
        if action in _LIVE_ONLY and self.playback:
            return False
        if action in _PLAYBACK_ONLY:
            return self.playback is not None
        match action:
            case "pause":
                return self.busy or bool(self.live and self.live.paused)
            case "skip":
                return self.busy
            case "cancel_all":
                return self.busy or self.submitting > 0
            case "new_session":
                return bool(self.live and self.live.path)
            case "query" | "scope":
                return self.page == "sql"
            case "export":
                return self.page != "sessions"
            case "sidebar":
                return self.playback is None
            case "pane":
                return self.playback is None or parameters != ("choose",)
        return True

    def applies(self, action: str) -> bool:
        _, name, parameters = parse(action)
        return self.check_action(name, parameters)

    def action_leave(self) -> None:
        if any(isinstance(screen, _QuitQuestion) for screen in self.app.screen_stack):
            return
        if self.busy or self.submitting:
            message = "A run is going on. What has finished is kept, and the rest can be resumed."
            self.ask(_QuitQuestion("Quit now?", message, "Quit", "Stay"), lambda _: self.app.exit())
        else:
            self.app.exit()

    def draw_keys(self) -> None:
        typing = (self.sql is not None and self.focused is self.sql.editor) or isinstance(
            self.focused, Input
        )
        pages = [f"page('{name}')" for name in ("lab", "sql", "sessions") if name != self.page]
        always: list[Hint] = [("F1", "Help"), ("^q", "Quit")] if typing else ["help", "leave"]
        if self.size.width >= 110 or self.page != "lab":
            always, pages = [*pages, *always], []
        hints = [
            hint for hint in self._hints(typing) if isinstance(hint, tuple) or self.applies(hint)
        ]
        self.key_line.draw(hints, always, [*pages, "palette"])

    def _hints(self, typing: bool) -> list[Hint]:
        if self.page == "sql":
            cancel = [("back", "Cancel")] if self.sql and self.sql.querying else []
            return [
                "query",
                *cancel,
                "scope",
                *([("tab", "Next")] if typing else ["export('csv')", "enlarge"]),
            ]
        if self.page == "sessions":
            return [("enter", "Play"), "resume", "report", "open_session"]
        if typing:
            return [("enter", "Go to the match, or add"), ("esc", "Back")]
        first: list[Hint] = ["run"]
        if self.playback:
            first = [
                ("play", "Pause" if self.playback.playing else "Play"),
                ("[ ]", "Step"),
                (", .", "Seek"),
                ("< >", "Speed"),
                "live",
            ]
        elif self.live and self.live.paused:
            first = [("pause", "Go on"), "skip", "cancel_all", ("run", "Queue")]
        elif self.busy or self.submitting:
            first = ["pause", "skip", "cancel_all", ("run", "Queue")]
        by_pane: dict[object, list[Hint]] = {
            self.choose: [("space", "Tick"), ("enter", "Open"), "options"],
            self.power: [("+ -", "Zoom"), "traces"],
            self.progress: [("enter", "Open")],
            self.results: [("enter", "Open"), "sort", "average", "export('csv')", "report"],
        }
        if self.feed and self.feed.course.warnings:
            first.append("warnings")
        enlarge: Hint = ("enlarge", "Shrink") if self.maximized else "enlarge"
        return [
            *first,
            *by_pane.get(self.pane, []),
            *([enlarge] if self.pane is not self.choose or self.maximized else []),
        ]

    def _start(self) -> None:
        """After the first frame, so that no heavy import delays it."""
        self.jobs.start(_prepare, self._started)
        if self._session:
            self.open_session(self._session)
        else:
            self.watch_meter()

    def _started(self, prepared: tuple[LiveFeed, list[ModelInfo]]) -> None:
        live, models = prepared
        self.choose.offer_models(models)
        self.go_live(live)
        self.show_choices()
        for warning in registry.plugin_warnings():
            self.tell(warning, "warning")


class _QuitQuestion(Question):
    pass


def _prepare() -> tuple[LiveFeed, list[ModelInfo]]:
    """Whatever the interface's thread imports later is in memory by then."""
    import textual_plotext  # noqa: F401

    import labconsole.experiment.plan.parsing
    import labconsole.experiment.plan.plan_file
    import labconsole.tui.widgets.braille  # noqa: F401
    from labconsole.tui.feeds.live import LiveFeed

    return LiveFeed(), registry.list_models()
