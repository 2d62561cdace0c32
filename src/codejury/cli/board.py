"""The live board: a line for each stage and each seat, gone once the result is ready."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct, field
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from codejury.domain.events import Call, Emit, Event, Notice, Progress, Stage
from codejury.report.escaping import terminal_line, terminal_text

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_ENDINGS = {
    "done": ("✓", "green"),
    "answered": ("✓", "green"),
    "replayed": ("✓", "green"),
    "failed": ("✗", "red"),
    "skipped": ("-", "dim"),
}
_WORDS = {"sent": "reading", "started": "", "done": ""}


class _Row(Struct):
    name: str
    state: str = "started"
    detail: str = ""
    in_flight: int = 0  # a seat may be reading several batches at once
    began: float = field(default_factory=time.monotonic)
    updated: float = 0.0

    def draw(self, name_width: int) -> Text:
        now = time.monotonic()
        state = "sent" if self.in_flight and self.state in _ENDINGS else self.state
        sign, style = _ENDINGS.get(state, (_SPINNER[int(now * 10) % len(_SPINNER)], "cyan"))
        seconds = (self.updated if state in _ENDINGS else now) - self.began
        status = " · ".join(filter(None, (_WORDS.get(state, state), self.detail)))
        parts = (sign, style), f" {self.name:<{name_width}} ", (f"{seconds:4.0f}s  {status}", "dim")
        return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")


class _Board:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._rows: dict[str, _Row] = {}
        self._lock = threading.Lock()

    def __rich__(self) -> RenderableType:
        with self._lock:
            rows = list(self._rows.values())[-max(self._console.height - 2, 1) :]
        width = max((len(row.name) for row in rows), default=0)
        return Group(*(row.draw(width) for row in rows))

    def emit(self, event: Event) -> None:
        match event:
            case Notice(text):
                self._console.print(Text(terminal_text(text), "yellow"))
            case Stage(name, state, detail):
                self._update(name, state, detail)
            case Progress(name, done, total):
                self._update(name, "done" if done >= total else "started", f"{done} of {total}")
            case Call(seat, model, state, detail):
                row = self._update(f"{seat} ({model})", state, detail)
                landed = state in ("answered", "failed", "retrying")
                row.in_flight = max(row.in_flight + (state == "sent") - landed, 0)

    def _update(self, name: str, state: str, detail: str) -> _Row:
        with self._lock:
            row = self._rows.setdefault(name, _Row(terminal_line(name)))
        row.state, row.detail, row.updated = state, terminal_line(detail), time.monotonic()
        return row


@contextmanager
def live_board() -> Iterator[Emit]:
    console = Console(stderr=True)
    board = _Board(console)
    with Live(board, console=console, transient=True, refresh_per_second=8, redirect_stdout=False):
        yield board.emit
