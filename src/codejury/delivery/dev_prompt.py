"""What Dev is shown. Each turn stands alone, and holds only the code that it still needs."""

import re

from msgspec.structs import replace

from codejury.delivery.briefing import callers_text, plan_text, sections, work_order
from codejury.delivery.context import DeliveryContext
from codejury.delivery.conventions import conventions
from codejury.delivery.edits import Seen
from codejury.delivery.excerpts import Wanted, excerpts
from codejury.domain.deliveries import Delivery
from codejury.domain.masking import is_secret_file
from codejury.domain.seats import Seat
from codejury.domain.tickets import Target
from codejury.languages.paths import role_of
from codejury.models import prompts
from codejury.models.types import Prompt
from codejury.review.context.listing import clipped

_CONVENTION_BYTES = 1000
_PLACES_CITED = 8


async def dev_prompt(
    delivery: Delivery, context: DeliveryContext, seat: Seat, name: str, budget: str = ""
) -> tuple[Prompt, Seen]:
    planned, diffs = _planned(delivery), await _diffs(delivery, context)
    paths = [item.path for item in planned]
    # Once a step has been carried out, the diff says more than it does.
    plan, done_with = delivery.plan, diffs.keys() - set(delivery.revisit)
    if plan:
        left = (s for s in plan.steps if not done_with >= {target.path for target in s.targets})
        finished = delivery.attempts and not delivery.draft
        plan = replace(plan, steps=() if finished else tuple(left))
    order = sections(
        ("The project's conventions", await conventions(context, paths, _CONVENTION_BYTES)),
        ("The plan", plan_text(plan)),
        (
            "Callers in other files",
            callers_text(map(_outside_callers, plan.targets if plan else ())),
        ),
    )
    # These numbers keep a new attempt from being answered out of the journal.
    turn = (
        f"This is call {delivery.dev_calls + 1} of round {delivery.revisions + 1}, "
        f"in session {delivery.job.number} on this work."
    )
    brief = sections(
        ("What you must now answer", delivery.feedback), ("Your last turn", delivery.setback)
    )
    prompt = Prompt(
        prompts.load(__package__, name),
        f"{work_order(delivery)}\n\n{order}",
        "\n".join(filter(None, [brief, budget, turn])),
    )
    if not context.settings.delivery.dev_inject_file_contents:
        return prompt, {}
    room = (context.models.budget(seat) - prompt.size) * 2 // 3  # the rest is for lookups
    limit = min(context.settings.delivery.dev_file_chars, room)
    diffs = {
        path: text if _bears(path, delivery) else text.partition("\n")[0] + " [omitted]"
        for path, text in diffs.items()
    }
    share = limit * 2 // 3 // max(len(diffs), 1)
    fits = sum(map(len, diffs.values())) <= limit * 2 // 3
    done = "\n".join(text if fits else clipped(text, share) for text in diffs.values())
    if diffs:
        # A file that Dev has changed is in the diff. One that it has only read is not sent again.
        unfinished = {target.path for target in plan.targets} if plan else set()
        unfinished = (unfinished - diffs.keys()) | set(delivery.revisit)
        planned = [item for item in planned if item.path in unfinished]
    tree = await context.clone.tree(delivery.draft or delivery.tip)
    wanted = [*_cited(delivery, set(await tree.blobs())), *planned]
    code = await excerpts(tree, wanted, context.models.masker, limit - len(done), for_editing=True)
    shown = sections(
        ("Your change so far, already applied", done), ("The code as it is now", code.text)
    )
    return replace(prompt, shared=f"{prompt.shared}\n\n{shown}"), code.lines


def _bears(path: str, delivery: Delivery) -> bool:
    """Whether Dev needs its diff of a file for what it must now do."""
    if path in f"{delivery.setback}\n{delivery.feedback}" or path in delivery.revisit:
        return True
    if delivery.feedback:  # anything may be asked for, but an objection names its document
        return bool(delivery.instructions) or role_of(path) != "doc"
    if delivery.revisit and all(role_of(path) == "doc" for path in delivery.revisit):
        return False  # only an edit to a document was refused
    return role_of(path) not in ("doc", "test")


def _outside_callers(target: Target) -> Target:
    outside = (place for place in target.callers if not place.startswith(f"{target.path}::"))
    return replace(target, callers=tuple(outside))


async def _diffs(delivery: Delivery, context: DeliveryContext) -> dict[str, str]:
    if not delivery.latest:
        return {}
    diffs = {}
    async with context.change(delivery, delivery.latest) as change:
        for file in change.files:
            lines = [f"## {file.path} ({file.status})"]
            for hunk in () if is_secret_file(file.path) or file.status == "deleted" else file.hunks:
                lines += [f"@@ line {hunk.new_start}", *(x.kind + x.text for x in hunk.lines)]
            diffs[file.path] = context.mask("\n".join(lines))
    return diffs


def _cited(delivery: Delivery, paths: set[str]) -> list[Wanted]:
    """The lines that findings and failures point at, and the files that they name."""
    said = f"{delivery.setback}\n{delivery.feedback}"
    places = re.findall(r"([\w./-]{1,300}\.\w+)(?:[:(]|\", line )(\d{1,7})", said)
    lines = [(path.removeprefix("./"), int(line)) for path, line in dict.fromkeys(places)]
    lines += [(f.path, f.line) for f in (*delivery.repairs, *delivery.fixes) if f.path and f.line]
    known = [Wanted(path, lines=[line]) for path, line in lines if path in paths]
    named = [path for path in delivery.revisit if path in paths]
    return known[:_PLACES_CITED] + [Wanted(path, about=said) for path in named]


def _planned(delivery: Delivery) -> list[Wanted]:
    if not (plan := delivery.plan):
        return []
    wanted = [
        Wanted(t.path, [t.symbol] if t.symbol else [], about=f"{step.change} {delivery.title}")
        for step in plan.steps
        for t in step.targets
    ]
    wanted += [Wanted(t.path, [t.symbol or ""], about=delivery.title) for t in plan.leads]
    about = " ".join([delivery.title, *(target.symbol or "" for target in plan.targets)])
    return wanted + [Wanted(path, about=about) for path in plan.tests]
