"""Draws the lines around the panes: the top line, the playback bar, the answer, and the footer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import TYPE_CHECKING

from textual import events
from textual.geometry import Size
from textual.message import Message

from labconsole import text
from labconsole.power.identity import kind_of
from labconsole.session.files import session_bytes
from labconsole.tui.keys import Command
from labconsole.tui.widgets.lines import (
    Lines,
    Span,
    Spans,
    first_that_fits,
    shorten,
    spread,
    width_of,
)
from labconsole.tui.wording import clock

if TYPE_CHECKING:
    from labconsole.session.live.history import SessionState
    from labconsole.tui.feeds.feed import Feed
    from labconsole.tui.feeds.playback import PlaybackFeed

Hint = Command | tuple[Command | str, str]  # a command, or a command or key with another label

_DOT = Span(" · ", "muted")


class TopLine(Lines):
    """Shows the meter and its health, the count of warnings, and the recording's name and size."""

    warnings = 0  # how many entries `!` would list
    opening = ""  # shown instead while a file is being read

    def draw(
        self, feed: Feed | None, state: SessionState | None, recording: bool, flags: Sequence[str]
    ) -> None:
        width, name = self.size.width, Span(" labconsole  ", "bold accent")
        if self.opening or feed is None or state is None:
            self.show([name, Span(self.opening or "starting…", "muted")])
            return
        flag = [span for word in flags for span in (Span(f" {word} ", "on-cursor"), Span(" "))]
        long, short = _meter(feed, state, brief=False), _meter(feed, state, brief=True)
        badge, brief_badge = map(
            self._badge, (text.plural(self.warnings, "warning"), self.warnings)
        )
        file = _file(feed, recording, 60)
        squeezed = _file(feed, recording, width - width_of([*flag, *short, *brief_badge]) - 14)
        self.show(
            first_that_fits(
                width,
                spread([name, *flag, *long], [*badge, *file], width),
                spread([name, *flag, *short], [*badge, *file], width),
                spread([Span(" "), *flag, *short], [*badge, *file], width),
                spread([Span(" "), *flag, *short], [*brief_badge, *squeezed], width),
            )
        )

    def _badge(self, count: object) -> Spans:
        badge = Span(f" ! {count} ", "bold warn on-cursor-blurred", Command.WARNINGS.action)
        return [badge, Span(" ")] if self.warnings else []


def _meter(feed: Feed, state: SessionState, *, brief: bool) -> Spans:
    meter = state.meter
    if meter is None or feed.meter_trouble:
        return [Span(feed.meter_trouble or "opening the meter…", "warn")]
    kind = kind_of(meter.source)
    if not kind.has_readings:
        return [Span("no meter", "bold"), _DOT, Span("joules are unknown", "warn")]
    gaps = sum(gap.t_us <= feed.now_us for gap in feed.history.gaps)
    health = Span(text.plural(gaps, "gap"), "warn") if gaps else Span("ok", "good")
    if feed.silent:
        health = Span(f"silent {(feed.silent.t_us - feed.silent.since_us) / 1e6:.0f} s", "bad bold")
    spans = [Span(meter.source, "bold"), Span(f" {meter.sample_rate:,.0f} Hz "), health]
    if kind.label:
        word = kind.label.word
        spans += [
            _DOT,
            Span(f"joules {word}" if brief else f"joules are {word}, not measured", "warn"),
        ]
    if not brief and (second := feed.history.second_meter_of(meter.meter_id)):
        spans += [_DOT, Span(f"also {second.source}")]
    detail = feed.silent.reason if feed.silent else meter.description
    return spans if brief else [*spans, _DOT, Span(shorten(detail, 64), "muted")]


def _file(feed: Feed, recording: bool, room: int) -> Spans:
    if feed.path is None:
        return [Span("not recording ", "muted")]
    name = feed.path.name if len(feed.path.name) <= room else feed.path.stem
    dot = Span("● ", "bad") if recording else Span("")
    return [
        dot,
        Span(shorten(name, max(8, room))),
        Span(f" {text.size(session_bytes(feed.path))} ", "muted"),
    ]


class PlaybackBar(Lines):
    _track = (0, 1)  # its first cell and its length

    @dataclass
    class Sought(Message):
        share: float

    def draw(self, feed: PlaybackFeed) -> None:
        following = feed.recording and feed.at_end
        state = "following" if following else "playing" if feed.playing else "paused"
        left = [
            Span(
                f" {'▶' if feed.playing or following else '■'} {state:<9}",
                "bold accent",
                Command.PLAY.action,
            ),
            Span(f"{feed.speed:>5g}× "),
        ]
        end = clock(feed.history.end_us)
        right = Span(f" {clock(feed.now_us):>{len(end)}} / {end} ")
        cells = max(2, self.size.width - width_of([*left, right]))
        at = round((cells - 1) * feed.now_us / max(1, feed.history.end_us))
        self._track = (width_of(left), cells)
        self.show(
            [*left, Span("━" * at + "●", "accent"), Span("─" * (cells - at - 1), "muted"), right]
        )

    def on_mouse_down(self, event: events.MouseDown) -> None:
        start, cells = self._track
        if start <= event.x < start + cells:
            self.post_message(self.Sought((event.x - start) / max(1, cells - 1)))


class OutcomeLine(Lines):
    """Shows the whole answer, with its first sentence, the decision, in bold."""

    _shown: object = None

    def draw(self, sentences: Sequence[str], screen: Size) -> None:
        """Only an answer about many comparisons can outgrow half the screen. `W` has the rest."""
        if (sentences, screen) == self._shown:
            return
        self._shown = (sentences, screen)
        lines = wrap(
            " ".join(sentences),
            max(20, screen.width - 2),
            max_lines=max(1, screen.height // 2),
            placeholder=" … W: more",
            break_on_hyphens=False,
        )
        bold, action, spans = sum(map(len, sentences[:1])), Command.ANSWER.action, []
        for line in lines:
            spans.append([Span(f" {line[:bold]}", "bold", action), Span(line[bold:], "", action)])
            bold = max(0, bold - len(line) - 1)
        self.display, self.styles.height = bool(lines), len(lines)
        self.show(*spans)


class KeyLine(Lines):
    """Shows as many of the keys as fit. Textual's Footer would mount a widget for each."""

    def draw(self, hints: Sequence[Hint], always: Sequence[Hint], extra: Sequence[Hint]) -> None:
        width = self.size.width
        right = [span for hint in always for span in _spans(hint)]
        left: list[Span] = []
        for hint in (*hints, *extra):
            if width_of([*left, *_spans(hint), *right]) < width:
                left += _spans(hint)
        self.show(spread(left, right, width))


def _spans(hint: Hint) -> Spans:
    source, label = (hint, hint.label) if isinstance(hint, Command) else hint
    key, action = (source.key, source.action) if isinstance(source, Command) else (source, "")
    return [Span(f" {key}", "bold accent", action), Span(f" {label} ", "", action)]
