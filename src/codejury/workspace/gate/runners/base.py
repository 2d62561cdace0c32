"""What a runner's adapter provides."""

from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct

from codejury.workspace.gate.results import Selection
from codejury.workspace.gate.suites import Suite
from codejury.workspace.process import Finished
from codejury.workspace.sandbox.base import View


class Event(Struct, gc=False):
    """One step of a run. `started` has no result yet, and `done` ends the whole."""

    file: str
    name: str
    outcome: str
    output: str = ""
    seconds: float | None = None


class Request(Struct, frozen=True):
    suite: Suite
    selection: Selection
    view: View
    folder: Path  # the snapshot, on this machine
    stall: float  # seconds that one test may take


class Runner(Struct, frozen=True, kw_only=True):
    argv: Callable[[Request], list[str]]
    hooks: tuple[str, ...] = ()  # reporters, which write their events to a file
    read: Callable[[Request, Finished], Iterable[Event]] | None = None  # else, from its output
    skips: bool = False  # honours `Selection.skip`
    by_file: bool = True  # honours `Selection.files`
