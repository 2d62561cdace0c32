"""What a person said of a finding, kept with enough to know that finding again."""

from msgspec import Struct

LESSONS_FILE = ".codejury/lessons.yaml"


class Lesson(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    id: str  # the finding's
    path: str | None = None
    title: str
    body: str = ""
    code: tuple[str, ...] = ()  # masked, and without blank lines or differences of spacing
    within: tuple[str, ...] = ()  # the lines that open the blocks around it, outermost first
    reason: str = ""  # the person's own words
