"""What jurors, supporters and foreperson answer. Any program may answer, so parsing is lenient."""

import re
from collections.abc import Iterable, Iterator
from typing import ClassVar, Self

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.findings import SEVERITIES, Finding, Severity, at_least
from codejury.models.fragments import fragments
from codejury.models.remarks import is_grave
from codejury.models.types import ListReply
from codejury.review.findings.merging import restates

_SEVERITY_WORDS: dict[str, Severity] = {
    **{severity: severity for severity in SEVERITIES},
    **dict.fromkeys(("BLOCKER", "FATAL", "HIGH", "ERROR", "MAJOR", "SEVERE"), "CRITICAL"),
    **dict.fromkeys(("MEDIUM", "MODERATE", "WARN"), "WARNING"),
    **dict.fromkeys(("LOW", "MINOR", "INFO", "NOTE", "NIT", "STYLE"), "SUGGESTION"),
}
_CONFIDENCE_WORDS = {"high": 0.9, "medium": 0.6, "low": 0.3}
_PLACEHOLDERS = ("", "one line", "what triggers it and what goes wrong")
_UNTITLED = "A finding whose title could not be read"


class JurorFinding(Struct, kw_only=True):
    """A finding as a juror words it."""

    ALIASES: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("file", "filename", "file_path"), "path"),
        **dict.fromkeys(("start_line", "line_number", "lines"), "line"),
        **dict.fromkeys(("code", "snippet"), "quote"),
        **dict.fromkeys(("description", "explanation", "details", "message"), "body"),
    }

    path: str | None = None
    line: int | None = None
    quote: str | None = None
    severity: str | None = None
    title: str
    body: str | None = None
    suggestion: str | None = None
    confidence: float | str | None = None
    testable: bool | str | None = None

    def __post_init__(self) -> None:
        # Raised here, an unreadable grade fails validation and the seat is asked again.
        _severity(self.severity), _confidence(self.confidence)

    def likeness(self, earlier: "JurorFinding") -> int:
        """Above 0 if it repeats the earlier one. Another in the same place may be another fault."""
        if earlier.path and self.path != earlier.path:
            return 0
        quoted = earlier.quote and (self.quote or "").startswith(earlier.quote)
        same_place = bool(quoted or (self.line and self.line == earlier.line))
        if self.title == earlier.title:
            return 2 + same_place
        as_grave = at_least(_severity(self.severity), _severity(earlier.severity))
        wordless = earlier.title == _UNTITLED and not earlier.body
        return (
            same_place
            and as_grave
            and (wordless or restates(self.finding(""), earlier.finding("")))
        )

    def finding(self, seat: str) -> Finding:
        return Finding(
            path=self.path or None,
            line=self.line if self.line and self.line > 0 else None,
            quote=self.quote or "",
            title=self.title,
            body=self.body or "",
            suggestion=self.suggestion or None,
            severity=_severity(self.severity),
            confidence=_confidence(self.confidence),
            testable=str(self.testable).lower() in ("true", "yes"),
            reported_by=(seat,),
        )


class Findings(ListReply):
    findings: list[JurorFinding]
    cleared: list[str] | None = None  # ids of misquoted findings that their juror withdraws

    def __post_init__(self) -> None:
        require_grades(self.findings)
        if any(_is_placeholder(finding) for finding in self.findings):
            raise ValueError("a finding holds the format's placeholders, and no words of its own")

    def with_omitted(self, earlier: Self) -> Self:
        """No finding stands for two earlier ones."""
        olds, taken = dict(enumerate(earlier.findings)), set()
        pairs = (
            (-alike, i, j)
            for i, old in olds.items()
            for j, new in enumerate(self.findings)
            if (alike := new.likeness(old))
        )
        for _, i, j in sorted(pairs):
            if i in olds and j not in taken:
                del olds[i]
                taken.add(j)
        return replace(self, findings=[*self.findings, *olds.values()])

    def with_unread(self, unread: str) -> Self:
        found = {(f.path, f.line, f.title): f for f in _suspicions(unread)}
        for finding in self.findings:
            found.pop((finding.path, finding.line, finding.title), None)
        return replace(self, findings=[*self.findings, *found.values()])

    def makes_up_for(self, unread: str) -> bool:
        """What was serious must come back so, or by its title. What had no grade, as anything."""
        words = re.findall(r"""(?i)\bseverity["']?\s*:\s*["']?([a-z][\w -]*)""", unread)
        grades = [_SEVERITY_WORDS.get(_spelt(word)) for word in words]
        if is_grave(unread, repr(self)) or any(
            grade and at_least(grade, "CRITICAL") for grade in grades
        ):
            return self.is_grave() or any(f.title in unread for f in self.findings if f.title)
        begun = len(re.findall(r"""(?i)["'](?:title|quote)["']\s*:""", unread))
        return bool(self.findings) or (all(grades) and begun <= 2 * len(grades))

    def is_grave(self) -> bool:
        return any(at_least(_severity(f.severity), "CRITICAL") for f in self.findings)


def _is_placeholder(finding: JurorFinding) -> bool:
    """A model that copies the format has reviewed nothing."""
    return all((text or "").strip(" .…") in _PLACEHOLDERS for text in (finding.title, finding.body))


def _suspicions(unread: str) -> Iterator[JurorFinding]:
    """What can be made out of findings that may be serious. With no confidence, each is checked,
    or else goes to a person."""
    names = {name: name for name in JurorFinding.__struct_fields__} | JurorFinding.ALIASES
    for fields in fragments(unread, names):
        path, quote, title, body = map(fields.get, ("path", "quote", "title", "body"))
        line = re.match(r"\d{1,9}", fields.get("line", ""))
        grade = _SEVERITY_WORDS.get(_spelt(fields.get("severity", "")))
        placed, worded = quote or (path and line), title or body
        if at_least(grade, "CRITICAL") and (placed or worded) if grade else placed and worded:
            yield JurorFinding(
                path=path,
                line=int(line[0]) if line else None,
                quote=quote,
                severity=grade or "CRITICAL",
                title=title or _UNTITLED,
                body=body,
                confidence=0.0,
            )


def require_grades(findings: list[JurorFinding]) -> None:
    """A grave fault would pass if no severity read as a warning, or 9 out of 10 as 9%."""
    if not all(finding.severity for finding in findings):
        raise ValueError(f"every finding needs a severity: {', '.join(SEVERITIES)}")
    if any(_has_no_clear_scale(finding.confidence) for finding in findings):
        raise ValueError("confidence must lie between 0 and 1")


def _has_no_clear_scale(confidence: float | str | None) -> bool:
    try:
        return 1 < float(confidence or 0) <= 10
    except ValueError:  # a word, or a percentage
        return False


class Stance(Struct):
    id: str
    stance: str
    reason: str | None = None


class Stances(Struct):
    stances: list[Stance]

    def __post_init__(self) -> None:
        require_one_each((said.id, said.stance) for said in self.stances)


class Ruling(Struct):
    id: str
    decision: str
    reason: str | None = None
    duplicate_of: str | None = None


class Rulings(Struct):
    rulings: list[Ruling]

    def __post_init__(self) -> None:
        require_one_each((said.id, said.decision) for said in self.rulings)


def require_one_each(answers: Iterable[tuple[str, str]]) -> None:
    """Of two different answers for one id, neither is known to be meant."""
    first: dict[str, str] = {}
    for id, answer in answers:
        if first.setdefault(id, answer.lower()) != answer.lower():
            raise ValueError(f"it gives {id} two different answers, and must give one")


def _spelt(word: str) -> str:
    return "_".join(word.upper().replace("-", " ").split())


def _severity(word: str | None) -> Severity:
    name = _spelt(word or "WARNING")
    if name not in _SEVERITY_WORDS:
        raise ValueError(f"severity must be one of {', '.join(SEVERITIES)}")
    return _SEVERITY_WORDS[name]


def _confidence(given: float | str | None) -> float:
    if given is None:
        return 1.0
    if isinstance(given, str):
        given = _CONFIDENCE_WORDS.get(given.strip().lower()) or float(given.strip(" %"))
    if not 0 <= given <= 100:
        raise ValueError("confidence must lie between 0 and 1")
    return given / 100 if given > 1 else given
