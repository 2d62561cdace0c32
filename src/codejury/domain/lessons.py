"""What a person said of a finding, kept with enough to know that finding again."""

from msgspec import Struct

from codejury.domain.findings import Severity

LESSONS_FILE = ".codejury/lessons.yaml"


class Lesson(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    id: str  # the finding's
    path: str | None = None
    title: str
    body: str = ""
    code: tuple[str, ...] = ()  # masked, and without blank lines or differences of spacing
    within: tuple[str, ...] = ()  # the lines that open the blocks around it, outermost first
    severity: Severity | None = None
    fingerprint: dict[str, str] = {}  # of the code around it, which the person's word rests on
    reason: str = ""  # the person's own words
    by: str = ""
    pull: str = ""  # the pull request on which it was said, and may be taken back
