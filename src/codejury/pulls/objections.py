"""A person's objection to a finding goes to the prover, who withdraws it or shows why it stands."""

from codejury.app.reviewing import ChangeUnderReview
from codejury.assist.assistant import open_assistant
from codejury.connectors.hosts.markers import marker
from codejury.domain.errors import UserError
from codejury.domain.findings import Finding
from codejury.pulls.comment_command import CommentCommand
from codejury.pulls.comments import bounded
from codejury.pulls.replies import Reply, Withdrawal
from codejury.pulls.state import brief_proof
from codejury.pulls.threads import thread_text
from codejury.report.escaping import markdown_text
from codejury.report.markdown import proof_markdown
from codejury.review.context.listing import clipped
from codejury.review.proving.proof import answer_objection

_MOST_FINDINGS = 3
_OBJECTION_BYTES = 4000
_OVERRULE = "You can overrule it with `/codejury dismiss`."


async def settle_objection(request: CommentCommand, opened: ChangeUnderReview) -> bool:
    """Returns whether a finding was withdrawn."""
    comment, language = request.comment, opened.context.settings.language
    earlier = await thread_text(request)
    objection = (
        f"{earlier}\n## {comment.author} now says\n{clipped(comment.body, _OBJECTION_BYTES)}"
    )
    blocks, withdrawn, proofs = [], [], {}
    for finding in request.open_findings()[:_MOST_FINDINGS]:
        if finding.source == "check":
            blocks.append(
                f"`{finding.id}` comes from a check, which no model can withdraw. {_OVERRULE}"
            )
            continue
        finding, reason = await _ruled(finding, objection, opened, request)
        if finding.dismissed or finding.intended:
            withdrawn.append(Withdrawal(finding.id, comment.author, reason))
            blocks += [f"You are right, and I withdraw `{finding.id}`.", markdown_text(reason)]
        else:
            blocks += _standing(finding, reason, language)
            if finding.proved and (proof := bounded(finding).proof):
                proofs[finding.id] = brief_proof(proof)
    kept = Reply(withdrawn=tuple(withdrawn), proofs=proofs)
    if len(marker("reply", kept)) > request.connection.host.max_body // 2:  # the words must fit too
        kept = Reply(withdrawn=kept.withdrawn)
    await request.reply("\n\n".join(filter(None, blocks)), kept)
    return bool(withdrawn)


async def _ruled(
    finding: Finding, objection: str, opened: ChangeUnderReview, request: CommentCommand
) -> tuple[Finding, str]:
    title = f"An objection to {finding.id}"
    async with open_assistant(opened, "objection", title, request.connection.emit) as assistant:
        result = await answer_objection(finding, objection, opened.change, assistant.context)
        [ruled] = result.findings
        if ruled.ruling is None:
            why = " ".join([*(seat.error or "" for seat in result.seats), *result.notes])
            raise UserError(f"The prover gave no ruling, so {finding.id} stands. {why}")
    unsettled = ruled.ruling.decision == "escalate"
    return ruled, ruled.latest_decision.why if unsettled else ruled.ruling.reason


def _standing(finding: Finding, reason: str, language: str) -> list[str]:
    if finding.proved:
        evidence = proof_markdown(bounded(finding), language)
    else:
        evidence = "That rests on reading the code: no experiment shows it."
    return [f"`{finding.id}` stands.", markdown_text(reason), evidence, _OVERRULE]
