"""What a report says and in what order, apart from how a format draws it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal

from msgspec import Struct

from codejury.domain.change import Line, split_lines
from codejury.domain.findings import Edit, Finding
from codejury.domain.report import FileReport, Report, SeatReport
from codejury.domain.usage import Usage
from codejury.report.words import Words

Tone = Literal["plain", "good", "warning", "bad"]
_NAMED = 8  # files named for each reason; the JSON has them all
_PROOF_LINES = 12


class Fact(Struct, frozen=True):
    """One line of the report's closing table."""

    label: str
    text: str
    tone: Tone = "plain"


def standing(finding: Finding) -> bool:
    """Whether it asks for anyone's attention."""
    return finding.status != "dismissed" or finding.unresolved


def sections(findings: Sequence[Finding], say: Words) -> dict[str, list[Finding]]:
    grouped = defaultdict(list)
    for finding in filter(standing, findings):
        if finding.status == "blocking":
            grouped[say("Blocking")].append(finding)
        else:
            grouped[say("For a person to decide" if finding.unresolved else "Advisory")].append(
                finding
            )
    return grouped


def place(finding: Finding) -> str:
    if not finding.path or not finding.line:
        return finding.path or ""
    last = finding.end_line or finding.line
    return f"{finding.path}:{finding.line}" + (f"-{last}" if last > finding.line else "")


def listing(finding: Finding) -> list[Line]:
    """The finding's code: as a diff where it has a fix, or is about code that was removed."""
    old = list(finding.code or split_lines(finding.quote.encode()))
    new = old if finding.replacement is None else split_lines(finding.replacement.encode())
    first = None if finding.removed else finding.line
    return _compared(old, [] if finding.removed else new, first)


def edit_listing(edit: Edit) -> list[Line]:
    return _compared(split_lines(edit.old.encode()), split_lines(edit.new.encode()), None)


def _compared(old: list[str], new: list[str], first: int | None) -> list[Line]:
    rows = []
    steps = SequenceMatcher(None, old, new).get_opcodes()
    for step, start, stop, *added in steps:
        kind: Literal[" ", "-"] = " " if step == "equal" else "-"
        rows += [Line(kind, old[i], first and first + i, None) for i in range(start, stop)]
        rows += [Line("+", new[i], None, None) for i in range(*added) if step != "equal"]
    return rows


def tags(finding: Finding, say: Words) -> list[str]:
    """How well founded it is, who reported it, and whether it was there last time."""
    history = {"new": say("new"), "open": say("still open"), None: ""}[finding.history]
    removed = say("removed code") if finding.removed else ""
    seconded = finding.evidence == "corroborated"
    evidence = say("a second seat agrees") if seconded else say(finding.evidence)
    if finding.intended:
        evidence = say("intended")
    elif finding.ruling and finding.ruling.decision == "uphold" and not finding.proved:
        evidence = say("upheld by reading")
    # Bare, seats' names such as "safe, works" read as praise.
    seats = ", ".join(f"“{seat}”" for seat in finding.reported_by)
    return [t for t in (evidence, seats and say("raised by {}", seats), removed, history) if t]


def explanation(finding: Finding, say: Words) -> str:
    """Why it ended as it did, where its severity and tags don't already say so."""
    read = finding.ruling and (not finding.proved or finding.status != "blocking")
    told = finding.unresolved or finding.remarks or read or "not checked: " in finding.why
    return say.translated(finding.why) if told else ""


def shown_by(finding: Finding) -> str:
    """The one line of an experiment's output that shows the fault."""
    return finding.proof.summary if finding.proof and finding.proved else ""


def fix_heading(finding: Finding, say: Words) -> str:
    """Said only where an experiment could have verified it."""
    if not (finding.has_fix and finding.proof and finding.proof.experiment):
        return ""
    if finding.proof.fix_verified:
        return say("Verified fix: the experiment passes with it")
    return say("This fix is not verified")


def other_wordings(finding: Finding, say: Words) -> list[str]:
    others = (claim for claim in finding.claims if claim.title != finding.title)
    return [say("Also, from {}: {}", claim.seat, claim.title) for claim in others]


def proof_heading(finding: Finding, say: Words) -> str:
    if not (proof := finding.proof):
        return ""
    if proof.result == "inconclusive":
        return say("Inconclusive: {}", proof.summary or proof.output.partition("\n")[0])
    if proof.result == "proved":
        return say("Proof: this test fails on the change")
    return say("Not reproduced: this test passes on the change")


def proof_command(finding: Finding) -> str:
    experiment = finding.proof and finding.proof.experiment
    return f"$ {experiment.command_line}" if experiment else ""


def proof_output(output: str) -> list[str]:
    """Runners end with what failed."""
    lines = output.strip().split("\n") if output.strip() else []
    return lines if len(lines) <= _PROOF_LINES else ["…", *lines[-_PROOF_LINES:]]


def subtitle(report: Report, say: Words) -> list[str]:
    parts = [say.translated(report.change), report.mode]
    histories = [f.history for f in report.findings if standing(f)]
    if report.fixed or any(histories):
        counts = histories.count("new"), histories.count("open"), len(report.fixed)
        parts.append(say("{} new, {} still open, {} fixed", *counts))
    return [part for part in parts if part]


def facts(report: Report, say: Words) -> list[Fact]:
    return [*_set_aside(report, say), *run_facts(report, say)]


def run_facts(report: Report, say: Words) -> list[Fact]:
    return [
        *(Fact(say("Fixed"), _brief(f), "good") for f in report.fixed),
        *_seats(report, say),
        *coverage(report.files, say, say("Read")),
        *_tests(report, say),
        *(Fact(say("Note"), say.translated(note), "warning") for note in report.notes),
        *([Fact(say("Cost"), cost(report.usage, say))] if report.mode != "merge" else []),
    ]


def coverage(files: Sequence[FileReport], say: Words, label: str) -> Iterator[Fact]:
    if not files:
        return
    read = [f for f in files if f.reviewed]
    added, removed = sum(f.added for f in read), sum(f.removed for f in read)
    lines = f" (+{added:,} -{removed:,})" if added or removed else ""
    yield Fact(label, say("{1} of {0} file(s)", len(files), len(read)) + lines)
    by_reason = defaultdict(list)
    for file in files:
        if not file.reviewed:
            by_reason[file.skipped or ""].append(file.path)
    for reason, paths in by_reason.items():
        more = [say("{} more", len(paths) - _NAMED)] if len(paths) > _NAMED else []
        names = ", ".join(paths[:_NAMED] + more)
        yield Fact(
            say("Left out"), f"{names}: {say.translated(reason)}" if reason else names, "warning"
        )


def cost(usage: Usage, say: Words) -> str:
    if not usage.calls:
        return say("no model calls")
    tokens = say("{} tokens in, {} out", f"{usage.input_tokens:,}", f"{usage.output_tokens:,}")
    parts = [dollars(usage.cost_usd, say), say("{} call(s)", usage.calls), tokens]
    if usage.cached_tokens:
        parts.append(say("{} cached", f"{usage.cached_tokens:,}"))
    return " · ".join(parts) + (f" ({say('estimated')})" if usage.estimated else "")


def dollars(amount: float | None, say: Words | None = None) -> str:
    """Neither an unknown amount nor a tiny one looks like nothing."""
    if amount is None:
        return say("price unknown") if say else "unknown"
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


def _brief(finding: Finding) -> str:
    return f"{finding.title} ({place(finding)})" if finding.path else finding.title


def _set_aside(report: Report, say: Words) -> Iterator[Fact]:
    unlisted = 0
    for finding in report.findings:
        if standing(finding):
            continue
        text = f"{_brief(finding)}: {say.translated(finding.why.removeprefix('waived: '))}"
        if finding.why.startswith("marked wrong"):
            yield Fact(say("Overruled"), text)
        elif finding.source == "check":
            yield Fact(say("Waived"), text)
        elif report.mode == "merge":
            yield Fact(say("Dismissed"), text)
        else:
            unlisted += 1
    if unlisted:
        where = say("{} finding(s); `codejury runs {}` says why", unlisted, report.run)
        yield Fact(say("Dismissed"), where)


def _seats(report: Report, say: Words) -> Iterator[Fact]:
    def model(seat: SeatReport) -> str:
        return (
            say("{}, instead of {}", seat.model, seat.instead_of) if seat.instead_of else seat.model
        )

    names = {seat: f"{seat.id} ({model(seat)})" if seat.model else seat.id for seat in report.seats}
    if answered := [name for seat, name in names.items() if seat.outcome == "answered"]:
        yield Fact(say("Answered"), ", ".join(answered))
    for seat, name in names.items():
        if seat.outcome == "forfeited":
            yield Fact(say("No answer"), f"{name}: {say.translated(seat.error or '')}", "bad")


def _tests(report: Report, say: Words) -> Iterator[Fact]:
    signals: dict[str, tuple[str, Tone]] = {
        "green": ("no new failures", "good"),
        "red": ("new failures", "bad"),
        "no_signal": ("no signal", "warning"),
    }
    for suite in report.tests:
        signal, tone = signals[suite.signal]
        detail = f" ({say.translated(suite.detail)})" if suite.detail else ""
        name = "" if suite.name == "tests" else f"{suite.name}: "
        yield Fact(say("Tests"), f"{name}{say(signal)}{detail}", tone)
