"""Runs every check that needs no model, and turns what they hit into findings."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import UNSET

from codejury.domain.change import Change, FileChange, split_lines
from codejury.domain.findings import Decision, Finding, finding_id
from codejury.domain.masking import Masker, is_secret_file
from codejury.domain.secrets import MASK_PREFIX
from codejury.review.checks.markers import (
    show_controls,
)
from codejury.review.checks.rules import Rules
from codejury.review.checks.subject import CheckedFile, CheckHit
from codejury.review.checks.syntax import can_parse
from codejury.review.checks.table import CHECKS, Scope
from codejury.review.checks.waivers import Waivers, judge_waiver
from codejury.workspace.filters import stored_otherwise
from codejury.workspace.trees import SUBMODULE, SYMLINK
from codejury.workspace.trust import IGNORED, WITHHELD

CHECKS_SEAT, RULES_SEAT = "checks", "rules"
_LONGEST_QUOTE = 300
_MEDIA = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".mp4", ".woff2", ".ttf", ".zip")
_NEED_SOURCE = ("syntax", "binary")  # checks that say nothing of a pointer or of ciphertext


async def run_checks(
    change: Change, rules: Rules, excluded: Mapping[str, str], masker: Masker | None = None
) -> list[Finding]:
    """Waived findings are among them, dismissed, with the reason in `why`."""
    private = {path for path, why in excluded.items() if why in (IGNORED, WITHHELD)}
    # No model is sent untracked data, but the checks run here.
    excluded = {path: why for path, why in excluded.items() if why != WITHHELD}
    subjects = await _subjects(change, excluded)
    hits = await asyncio.to_thread(list, _hits(subjects, rules, excluded))
    garbled = {hit.path for _, hit in hits if hit.check in _NEED_SOURCE}
    stored = await stored_otherwise(change, garbled)
    hits = [(s, hit) for s, hit in hits if not (hit.path in stored and hit.check in _NEED_SOURCE)]
    masker = masker or Masker()
    return await asyncio.to_thread(_findings, subjects, hits, masker, change.foreign, private)


async def _subjects(change: Change, excluded: Mapping[str, str]) -> list[CheckedFile]:
    if not (change.base and change.head):
        return [_from_patch_alone(file) for file in change.files]
    parsed = [
        file
        for file in change.files
        if file.path not in excluded and (can_parse(file.path) or can_parse(file.base_path))
    ]
    old = await change.base.read(file.base_path for file in parsed if file.status != "added")
    new = await change.head.read(file.path for file in parsed)
    # Its start tells a script that holds binary data from an image.
    binary = await change.head.read(file.path for file in change.files if _may_be_script(file))
    new |= {path: content[:_LONGEST_QUOTE] for path, content in binary.items()}
    return [
        _from_patch_alone(file)
        if file.path in change.withheld
        else CheckedFile(file, old.get(file.base_path), new.get(file.path))
        for file in change.files
    ]


def _may_be_script(file: FileChange) -> bool:
    return file.binary and not file.path.lower().endswith(_MEDIA)


def _from_patch_alone(file: FileChange) -> CheckedFile:
    """A file is seen whole if it is new, or if one hunk runs from its first line to its end."""
    if len(file.hunks) != 1 or file.new_mode in (SYMLINK, SUBMODULE):
        return CheckedFile(file)
    (hunk,) = file.hunks
    kinds = "".join(line.kind for line in hunk.lines)
    # Diffs show three lines after the last change, unless the file ends first.
    reaches_end = " " in kinds and not kinds.endswith(" " * 3)
    if file.status != "added" and not (hunk.new_start == 1 and reaches_end):
        return CheckedFile(file)
    old, new = ("".join(f"{x.text}\n" for x in hunk.lines if x.kind != other) for other in "+-")
    return CheckedFile(file, old.encode(), new.encode())


def _findings(
    subjects: Sequence[CheckedFile],
    found: Sequence[tuple[str, CheckHit]],
    masker: Masker,
    foreign: bool,
    private: Collection[str],
) -> list[Finding]:
    hits: dict[str, list[tuple[str, CheckHit]]] = defaultdict(list)
    for seat, hit in found:
        hits[hit.path].append((seat, hit))
    findings: list[Finding] = []
    for subject in subjects:
        if subject.path in hits:
            findings += _report(
                subject, hits[subject.path], masker, foreign, subject.path in private
            )
    return findings


def _hits(
    subjects: Sequence[CheckedFile], rules: Rules, excluded: Mapping[str, str]
) -> Iterator[tuple[str, CheckHit]]:
    files: dict[Scope, Sequence[CheckedFile]] = {
        "all": subjects,
        "not ignored": [s for s in subjects if excluded.get(s.path) != IGNORED],
        "reviewed": [s for s in subjects if s.path not in excluded],
    }
    for subject in files["reviewed"]:
        yield from ((RULES_SEAT, hit) for hit in rules.check(subject))
    for check, scope in CHECKS:
        yield from ((CHECKS_SEAT, hit) for hit in check(files[scope]))


def _report(
    subject: CheckedFile,
    hits: Sequence[tuple[str, CheckHit]],
    masker: Masker,
    foreign: bool,
    private: bool,
) -> Iterator[Finding]:
    lines = dict(enumerate(split_lines(subject.new or b""), 1))
    lines |= {line.new: line.text for line in subject.shown() if line.new}
    # Masked together, since only its header shows a line to be part of a key.
    masked = dict(zip(lines, masker.mask("\n".join(lines.values())).split("\n"), strict=False))
    waivers = Waivers(masked, {line.new for line in subject.file.added()})
    seen: Counter[tuple[str, str]] = Counter()
    for seat, hit in hits:
        text = masker.mask(hit.quote) if hit.quote else masked.get(hit.line or 0, "")
        text = _masks_alone(text) if private else text
        quote, title = _excerpt(subject.path, text), masker.mask(hit.title)
        same = " ".join(quote.split()), title
        finding = Finding(
            id=finding_id(hit.path, quote, seen[same], title),
            path=hit.path,
            line=hit.line,
            end_line=hit.line,
            quote=quote,
            code=(quote,) if quote and not hit.removed else (),
            removed=hit.removed,
            title=title,
            body=masker.mask(hit.body),
            suggestion=hit.suggestion,
            severity=hit.severity,
            reported_by=(seat,),
            source="check",
            decision=Decision("escalate") if hit.undecided else UNSET,
        )
        seen[same] += 1
        yield judge_waiver(finding, hit, waivers, foreign)


def _masks_alone(text: str) -> str:
    """The rest of a private line is nobody's to see. Its masks tell one secret from another."""
    return " ".join(["…", *re.findall(rf"{MASK_PREFIX}\w+", text)])


def _excerpt(path: str, text: str) -> str:
    """A masked line, fit to be shown and stored."""
    if is_secret_file(path) and not text.startswith("-----BEGIN"):
        name, assigns, _ = text.partition("=")
        return f"{name}=…" if assigns and name.split(" ")[-1].isidentifier() else "…"
    text = show_controls(text)
    if len(text) <= _LONGEST_QUOTE:
        return text
    start = max(0, max(text.find(MASK_PREFIX), text.find("<U+20")) - _LONGEST_QUOTE // 3)
    return text[start : start + _LONGEST_QUOTE]
