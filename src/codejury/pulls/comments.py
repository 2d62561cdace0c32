"""The comments of a review: where each can stand, and what it says."""

from collections.abc import Mapping

from msgspec.structs import replace

from codejury.connectors.hosts.base import Host, InlineComment, fit
from codejury.connectors.hosts.markers import marker
from codejury.domain.change import FileChange
from codejury.domain.findings import Finding
from codejury.domain.masking import has_mask
from codejury.domain.memory import Track
from codejury.domain.plurals import counted
from codejury.domain.report import Report
from codejury.pulls.state import (
    Outcome,
    SummaryState,
    Thread,
    ThreadState,
    summary_marker,
    thread_marker,
)
from codejury.report.escaping import visible
from codejury.report.markdown import finding_markdown, report_markdown
from codejury.report.outline import standing

_INLINE_HINTS = {  # by whether the host has a thumbs-down
    True: "<sub>Wrong? React with 👎, or reply `/codejury dismiss`.</sub>",
    False: "<sub>Wrong? Reply `/codejury dismiss`.</sub>",
}
_REPRODUCE_HINT = "<sub>In a checkout, `codejury reproduce {id} --pr URL` runs this.</sub>"
_SUMMARY_HINT = (
    "<sub>Reviewed at {head}. With write access, comment `/codejury` and then `review`, `fix`, "
    "`ask QUESTION` or `dismiss ID`.</sub>"
)


def inline_comment(
    finding: Finding, file: FileChange | None, host: Host, language: str, track: Track | None
) -> InlineComment | None:
    """None when the finding lies outside the diff, where a host takes no comment."""
    if not file or not finding.line:
        return None
    first, last = finding.line, max(finding.line, finding.end_line or 0)
    for hunk in file.hunks:
        if shown := [ln for ln in hunk.lines if ln.new and first <= ln.new <= last]:
            whole = len(shown) == last - first + 1
            label = host.suggestion_label(len(shown)) if whole and not finding.removed else None
            return InlineComment(
                path=file.path,
                old_path=file.base_path,
                first=shown[0].new or first,
                last=shown[-1].new or last,
                old_line=shown[-1].old,
                body=thread_text(finding, host, language, track, label),
            )
    return None


def thread_text(
    finding: Finding,
    host: Host,
    language: str,
    track: Track | None,
    suggestion_label: str | None = None,
) -> str:
    finding = bounded(finding)
    fix = finding.replacement
    # One click commits the text as it stands, so it has to be the very code that was checked.
    exact = fix is not None and visible(fix) == fix and "```" not in fix and not has_mask(fix)
    one_click = bool(exact and suggestion_label)
    shows_code = finding.removed or (fix is not None and not one_click)
    blocks = [finding_markdown(replace(finding, history=None), language, code=shows_code)]
    if finding.proved and finding.proof and finding.proof.experiment:
        blocks.append(_REPRODUCE_HINT.format(id=finding.id))
    if one_click:
        lines = fix.removesuffix("\n") + "\n" if fix else ""
        blocks.append(f"```{suggestion_label}\n{lines}```")
    text = "\n\n".join([thread_marker(finding, track), *blocks, _INLINE_HINTS[host.has_downvotes]])
    if one_click and len(text) > host.max_body:  # a click would commit what the cut leaves
        return thread_text(finding, host, language, track)
    return fit(text, host.max_body)


def closed_text(thread: Thread, outcome: Outcome, head: str) -> str:
    said = thread.comment.body.partition("\n")[2].strip()
    for hint in _INLINE_HINTS.values():
        said = said.removesuffix(hint)
    heading = f"✅ Fixed as of {head[:10]}" if outcome == "fixed" else "Dismissed"
    hidden = marker("finding", ThreadState(thread.finding, outcome, thread.track))
    return f"{hidden}\n\n<details><summary>{heading}</summary>\n\n{said}\n\n</details>"


def summary_text(
    report: Report, memory: SummaryState, inline: Mapping[str, str], language: str, limit: int
) -> str:
    """Past the size limit, the least important findings shrink to a line and then go.

    `inline` maps the id of each finding that has a thread to its link, where that is known yet.
    """
    findings = [bounded(f) for f in report.findings if standing(f) and f.id not in memory.withheld]
    set_aside = [f for f in report.findings if not standing(f)]
    fixed, notes = report.fixed, report.notes
    if memory.withheld:
        notes += (f"Not posted: {counted(len(memory.withheld), 'nit')} from later pushes.",)
    hidden, hint = summary_marker(memory, limit * 2 // 3), _SUMMARY_HINT.format(head=memory.head)
    in_full, listed = len(findings), max(len(findings), len(set_aside), len(fixed))
    while True:
        cut = max(len(findings) - listed, 0)
        apology = f"{counted(cut, 'finding')} did not fit here. `codejury review --pr` shows all."
        shown = replace(
            report,
            findings=(*findings[:listed], *set_aside[:listed]),
            fixed=fixed[:listed],
            notes=(*notes, apology) if cut else notes,
        )
        brief = {finding.id: "" for finding in findings[in_full:]} | dict(inline)
        text = f"{hidden}\n\n{report_markdown(shown, language, brief=brief)}\n{hint}"
        if len(text) <= limit or not listed:
            return text
        in_full, listed = (in_full * 3 // 4, listed) if in_full else (0, listed * 3 // 4)


def bounded(finding: Finding) -> Finding:
    """A finding whose text is cut, before it is escaped, to what one comment can always hold."""

    def cut(text: str, limit: int) -> str:
        return text if len(text) <= limit else f"{text[:limit]} […]"

    fix, proof = finding.replacement, finding.proof
    return replace(
        finding,
        title=cut(finding.title, 300),
        body=cut(finding.body, 4000),
        suggestion=finding.suggestion and cut(finding.suggestion, 4000),
        replacement=fix if len(fix or "") <= 4000 else None,
        proof=proof and replace(proof, test=cut(proof.test, 8000), output=proof.output[-2000:]),
    )
