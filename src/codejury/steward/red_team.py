"""The red team, which tries to break a proposal. Only an explicit verdict is a pass."""

from typing import Literal

from msgspec import Struct

from codejury.delivery.briefing import bullets, sections, tests_text
from codejury.domain.deliveries import Delivery
from codejury.domain.masking import is_secret_file
from codejury.domain.stewardship import Check, Item
from codejury.models.asking import Models
from codejury.models.types import Forfeit
from codejury.review.casefile.listing import clipped, render_change
from codejury.steward.post import Post, Ward
from codejury.steward.roles import consult, task_text
from codejury.workspace.changes import between

_REASON_BYTES = 1500


class Verdict(Struct, frozen=True):
    check: Check
    reason: str = ""

    def __str__(self) -> str:
        if self.check == "unchecked":
            return f"Unchecked by the red team: {self.reason.rstrip('.')}."
        word = "passed" if self.check == "survived" else "broke"
        return f"The red team {word} it. {self.reason}".strip()


class _Reply(Struct):
    verdict: Literal["survived", "broken"]
    reason: str | None = None


async def attack(
    post: Post, models: Models, item: Item, proposal: str, evidence: str = ""
) -> Verdict:
    case = sections(("The work", task_text(item)), ("Evidence", evidence), ("Proposal", proposal))
    reply = await consult(post, models, "red_team", case, _Reply)
    check: Check = "unchecked" if isinstance(reply, Forfeit) else reply.verdict
    verdict = Verdict(check, clipped(post.mask(reply.reason or ""), _REASON_BYTES))
    post.remember(
        signature=item.id,
        label="red_team",
        area=item.action.repository or "",
        title=item.title,
        outcome=verdict.check,
        detail=verdict.reason,
    )
    return verdict


async def attack_change(
    post: Post, models: Models, item: Item, ward: Ward, delivery: Delivery
) -> Verdict:
    """It is shown the whole diff, and not what its author says of it."""
    repository = ward.clone.repository
    async with between(repository, delivery.base, delivery.tip, merge_base=False) as change:
        secret = [f for f in change.files if is_secret_file(f.path) or is_secret_file(f.base_path)]
        if secret:
            return Verdict("unchecked", f"it edits {secret[0].path}, which no model is shown")
        diff = render_change(change)
    evidence = f"{tests_text(delivery.tests)}\n{bullets(delivery.instructions)}"
    return await attack(post, models, item, diff, evidence)
