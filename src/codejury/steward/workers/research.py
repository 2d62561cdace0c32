"""Workers that only read: the researcher, and the jury's audit of one file."""

from msgspec import Struct
from msgspec.structs import replace

from codejury.delivery.briefing import bullets, findings_text, sections
from codejury.domain.change import Change
from codejury.domain.errors import UserError
from codejury.domain.findings import Finding
from codejury.domain.stewardship import Item, item_id
from codejury.models.types import Forfeit, Tool
from codejury.review.context.listing import clipped
from codejury.review.request import RunOptions
from codejury.review.run import RunEnvironment
from codejury.review.scanning.scan import scan
from codejury.steward.budget import ROOT, left_today, open_models
from codejury.steward.context import StewardContext, WatchedRepository
from codejury.steward.intake import FOLLOW_UPS
from codejury.steward.red_team import attack
from codejury.steward.roles import consult, episodes_text, past_of, task_text
from codejury.steward.tools import LOOKUPS, open_tools
from codejury.steward.workers.outcome import WorkResult

_REPORT_BYTES = 3000
_EVIDENCE_BYTES = 12_000


class _Report(Struct):
    report: str


async def research(steward: StewardContext, item: Item) -> WorkResult:
    """The red team holds the report against what the tools said. A broken one is redone once."""
    watched = await steward.watched(item.action.place) if item.action.place else None
    case = sections(
        ("The work", task_text(item)), ("Episodes", episodes_text(past_of(steward, item)))
    )
    seen: list[str] = []
    async with (
        open_models(steward, item.title, item.action.repository) as (models, _),
        open_tools(steward, watched, approved=item.permitted) as tools,
    ):
        recorded = [_noting(tool, seen) for tool in tools]
        for _attempt in range(2):
            reply = await consult(
                steward, models, "researcher", case, _Report, tools=recorded, max_lookups=LOOKUPS
            )
            if isinstance(reply, Forfeit):
                raise UserError(f"The researcher gave no report: {reply.reason}")
            report = clipped(steward.mask(reply.report), _REPORT_BYTES)
            verdict = await attack(
                steward, models, item, report, clipped("\n".join(seen), _EVIDENCE_BYTES)
            )
            if verdict.check != "broken":
                break
            case += "\n\n" + sections(("Your report", report), ("Answer this", str(verdict)))
    return WorkResult(f"{report}\n\n{verdict}", check=verdict.check)


async def audit(steward: StewardContext, item: Item) -> WorkResult:
    """A scan of one file."""
    watched, path = await steward.watched(item.action.place), item.action.target
    settings, trusted = await steward.delivery_service.rules_of(watched)
    settings = replace(
        settings, review=replace(settings.review, prove=True, max_cost=left_today(steward))
    )
    environment = RunEnvironment(
        settings=settings,
        env=steward.env,
        home=steward.home,
        db=steward.db,
        emit=steward.emit,
        trusted=trusted,
    )
    options = RunOptions(kind="steward", parent=ROOT, share_answers=False)
    clone = watched.clone
    tree = await clone.tree(watched.tip)
    code = Change((), item.title, None, tree, clone.project, base_commit=watched.tip)
    report = await scan(code, [path], environment, options)
    proved = [f for f in report.findings if f.proved and f.status != "dismissed"]
    if proved:
        found = bullets(f"{f.path}:{f.line}: {f.title}" for f in proved)
        return WorkResult(
            f"Proved by a test:\n{found}", then=tuple(_fix_item(item, watched, f) for f in proved)
        )
    if report.unseated or not any(file.reviewed for file in report.files):
        raise UserError(f"The jury did not read {path}. {report.reason}")
    left_open = f" {report.reason}" if report.verdict != "ACCEPT" else ""
    return WorkResult(f"The jury proved no bug in {path}.{left_open}")


def _fix_item(audit: Item, watched: WatchedRepository, finding: Finding) -> Item:
    title = f"Fix: {finding.title}"
    return Item(
        id=item_id("finding", watched.id, finding.id),
        source=FOLLOW_UPS,
        rung=audit.rung,
        title=title,
        action=watched.action(worker="fix", text=f"{title}\n\n{findings_text([finding])}"),
    )


def _noting(tool: Tool, seen: list[str]) -> Tool:
    async def call(arguments: dict[str, object]) -> str:
        said = await tool.call(arguments)
        seen.append(f"{tool.name}({arguments}):\n{said}")
        return said

    return replace(tool, call=call)
