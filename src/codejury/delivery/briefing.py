"""A delivery's tickets, plan and findings as the text of a prompt."""

from collections.abc import Iterable
from itertools import count

from codejury.domain.deliveries import Delivery
from codejury.domain.findings import Finding
from codejury.domain.report import SuiteReport
from codejury.domain.tickets import Plan, Target
from codejury.review.context.listing import clipped

REQUEST_BYTES = 6000  # the tickets restate a longer request
_PROOF_BYTES = 2000


def sections(*titled: tuple[str, str]) -> str:
    return "\n\n".join(f"# {title}\n{text.strip()}" for title, text in titled if text.strip())


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def both_ends(output: str, limit: int) -> str:
    """Tools differ in where they put the cause."""
    if len(output) <= limit:
        return output
    return f"{output[: limit // 2]}\n[…]\n{output[-limit // 2 :]}"


def work_order(delivery: Delivery) -> str:
    """The user's own words, and the approved tickets with their criteria numbered throughout."""
    numbers, tickets = count(1), []
    for ticket in delivery.approved:
        criteria = [f"{next(numbers)}. {criterion}" for criterion in ticket.acceptance]
        tickets.append(
            "\n".join(filter(None, [f"## {ticket.title}", ticket.description, *criteria]))
        )
    background = [
        ("The request", clipped(delivery.request, REQUEST_BYTES)),
        ("The requester's answers", clipped(bullets(delivery.answers), REQUEST_BYTES)),
        ("Approved assumptions", bullets(delivery.assumptions)),
    ]
    return sections(
        *(() if delivery.declined else background),  # these speak of what was declined too
        ("Tickets", "\n\n".join(tickets)),
        ("Later instructions, which outrank the tickets", bullets(delivery.instructions)),
    )


def plan_text(plan: Plan | None) -> str:
    if plan is None:
        return ""
    steps = [
        f"{number}. {places_text(map(_place, step.targets))}: {step.change}"
        for number, step in enumerate(plan.steps, 1)
        if step.change
    ]
    risks = [f"Risk: {risk}" for risk in plan.risks]
    gaps = [f"No step meets this, so you must: {criterion}" for criterion in plan.uncovered]
    return "\n".join(filter(None, [plan.summary, *steps, *risks, *gaps]))


def places_text(places: Iterable[str], between: str = "; ") -> str:
    """Each file is named once, as in `a.py::x, y`."""
    by_path: dict[str, list[str]] = {}
    for path, _, symbol in (place.partition("::") for place in dict.fromkeys(places)):
        by_path.setdefault(path, []).extend(filter(None, [symbol]))
    return between.join(f"{p}::{', '.join(names)}" if names else p for p, names in by_path.items())


def callers_text(targets: Iterable[Target]) -> str:
    return bullets(f"{t.symbol}: {places_text(t.callers)}" for t in targets if t.callers)


def tests_text(suites: Iterable[SuiteReport]) -> str:
    words = {"green": "no new failure", "red": "new failures", "no_signal": "no signal"}
    lines = (
        f"{s.name}: {words[s.signal]}" + (f" ({s.detail})" if s.detail else "") for s in suites
    )
    return bullets(lines) or "No tests ran."


def verification_text(delivery: Delivery) -> str:
    reports = tests_text((*delivery.tests, *delivery.formats, *delivery.checks))
    return "\n".join(filter(None, [reports, delivery.new_test, *delivery.fix_results]))


def findings_text(findings: Iterable[Finding]) -> str:
    return "\n\n".join(map(_finding, findings))


def _place(target: Target) -> str:
    return str(target) if target.exists else f"{target} (new)"


def _finding(finding: Finding) -> str:
    place = f" at {finding.path}:{finding.line}" if finding.path and finding.line else ""
    lines = [f"## {finding.severity}{place}: {finding.title}", clipped(finding.body, _PROOF_BYTES)]
    if finding.quote:
        lines.append(f"About: {finding.quote}")
    if finding.suggestion:
        lines.append(f"Suggested: {finding.suggestion}")
    if finding.proof and finding.proved:
        lines.append(f"Proved by this test:\n{clipped(finding.proof.test, _PROOF_BYTES)}")
        lines.append(f"Which printed:\n{both_ends(finding.proof.output, _PROOF_BYTES // 2)}")
    return "\n".join(filter(None, lines))
