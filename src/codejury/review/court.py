"""What a review is given to work with."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from codejury.domain.change import Tree
from codejury.domain.events import Emit
from codejury.domain.findings import Finding, Opinion
from codejury.models.asking import Models
from codejury.settings.schema import Settings
from codejury.store.database import Database


class Court(Struct, frozen=True, kw_only=True):
    settings: Settings
    env: Mapping[str, str]
    home: Path
    db: Database
    models: Models
    run: str
    emit: Emit
    trusted: Tree  # where rules, personas and lessons are read from
    environment: Path | None = None  # a test environment built for it, in place of the user's


class Extras(Struct, frozen=True, kw_only=True):
    """What a caller knows beyond the change itself."""

    opinions: tuple[Opinion, ...] = ()  # other tools' results
    checked: tuple[Finding, ...] = ()  # from built-in checks that only the caller can make
    earlier: tuple[Finding, ...] = ()  # left open by the previous review
    carry_over: bool = False  # one of those that nobody could look at this time still counts
    contested: bool = False  # the author has answered those, so their code is read again
    already_read: frozenset[str] = frozenset()  # its `Report.read`, if it ran on another machine
    avoid_vendor: str | None = None  # the vendor whose model wrote the change
    context: str = ""  # shown to jurors beside the change's description
    run_gate: bool = True  # false when the caller has run the project's tests itself
