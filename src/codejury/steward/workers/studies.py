"""Workers that only read: the researcher, and the jury's audit of one file."""

from msgspec import Struct
from msgspec.structs import replace

from codejury.delivery.briefing import bullets, findings_text, sections
from codejury.domain.errors import UserError
from codejury.domain.findings import Finding
from codejury.domain.stewardship import Item, item_id
from codejury.models.types import Forfeit, Tool
from codejury.review import engine
from codejury.review.casefile.listing import clipped
from codejury.review.court import Court, Extras
from codejury.steward.budget import open_models
from codejury.steward.intake import FOLLOW_UPS
from codejury.steward.post import Post, Ward
from codejury.steward.red_team import attack
from codejury.steward.roles import consult, episodes_text, past_of, task_text
from codejury.steward.signals.upkeep import CHURN_COMMITS
from codejury.steward.tools import LOOKUPS, open_tools
from codejury.steward.workers.outcome import Outcome
from codejury.workspace.changes import between
from codejury.workspace.git import find_commit, git

_REPORT_BYTES = 3000
_EVIDENCE_BYTES = 12_000


class _Report(Struct):
    report: str


async def research(post: Post, item: Item) -> Outcome:
    """The red team holds the report against what the tools said. A broken one is redone once."""
    ward = await post.ward(item.action.place) if item.action.place else None
    case = sections(("The work", task_text(item)), ("Episodes", episodes_text(past_of(post, item))))
    seen: list[str] = []
    async with (
        open_models(post, item.title, item.action.repository) as (models, _),
        open_tools(post, ward, approved=item.leave) as tools,
    ):
        watched = [_noting(tool, seen) for tool in tools]
        for _attempt in range(2):
            reply = await consult(
                post, models, "researcher", case, _Report, tools=watched, max_lookups=LOOKUPS
            )
            if isinstance(reply, Forfeit):
                raise UserError(f"The researcher gave no report: {reply.reason}")
            report = clipped(post.mask(reply.report), _REPORT_BYTES)
            verdict = await attack(
                post, models, item, report, clipped("\n".join(seen), _EVIDENCE_BYTES)
            )
            if verdict.check != "broken":
                break
            case += "\n\n" + sections(("Your report", report), ("Answer this", str(verdict)))
    return Outcome(f"{report}\n\n{verdict}", check=verdict.check)


async def audit(post: Post, item: Item) -> Outcome:
    """The file's recent changes are reviewed as one. Only what a test proves is reported."""
    ward, path = await post.ward(item.action.place), item.action.target
    settings, trusted = await post.crew.rules_of(ward)
    settings = replace(settings, review=replace(settings.review, prove=True))
    recent = await git(
        ward.clone.store, "rev-list", "--first-parent", f"-{CHURN_COMMITS}", ward.tip
    )
    oldest = recent.decode().split()[-1]
    start = await find_commit(ward.clone.store, f"{oldest}^") or oldest
    async with (
        between(ward.clone.repository, start, ward.tip, merge_base=False, paths=[path]) as change,
        open_models(post, item.title, ward.id, settings) as (models, run),
    ):
        court = Court(
            settings=settings,
            env=post.env,
            home=post.home,
            db=post.db,
            models=models,
            run=run,
            emit=post.emit,
            trusted=trusted,
        )
        change = replace(change, repository=ward.clone.project, label=item.title)
        report = await engine.review(change, court, Extras(run_gate=False))
    proved = [f for f in report.findings if f.proved and f.status != "dismissed"]
    if proved:
        found = bullets(f"{f.path}:{f.line}: {f.title}" for f in proved)
        return Outcome(
            f"Proved by a test:\n{found}", then=tuple(_mending(item, ward, f) for f in proved)
        )
    if report.unseated or not any(file.reviewed for file in report.files):
        raise UserError(f"The jury did not read {path}. {report.reason}")
    return Outcome(f"The jury proved nothing against {path}.")


def _mending(audit: Item, ward: Ward, finding: Finding) -> Item:
    title = f"Fix: {finding.title}"
    return Item(
        id=item_id("finding", ward.id, finding.id),
        source=FOLLOW_UPS,
        rung=audit.rung,
        title=title,
        action=ward.action(worker="fix", text=f"{title}\n\n{findings_text([finding])}"),
    )


def _noting(tool: Tool, seen: list[str]) -> Tool:
    async def call(arguments: dict[str, object]) -> str:
        said = await tool.call(arguments)
        seen.append(f"{tool.name}({arguments}):\n{said}")
        return said

    return replace(tool, call=call)
