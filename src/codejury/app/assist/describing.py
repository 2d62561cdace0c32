"""A title, a description and a walk-through for a change."""

import asyncio
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct, json
from msgspec.structs import replace

from codejury.app.assist.consulting import Consultation, consult
from codejury.app.pulls.pull_requests import Desk
from codejury.app.reviews.session import Session
from codejury.delivery.briefing import sections
from codejury.domain.errors import UserError
from codejury.domain.events import Emit
from codejury.domain.usage import Usage
from codejury.models import prompts
from codejury.models.types import Prompt
from codejury.report.escaping import markdown_code, markdown_line, markdown_text
from codejury.review.casefile.listing import one_line

_START, _END = "<!-- codejury:describe -->", "<!-- /codejury:describe -->"
_NAMED_PATHS = 6


class Step(Struct, frozen=True, kw_only=True):
    paths: list[str] | None = None
    change: str


class _Account(Struct, frozen=True):
    title: str
    summary: str
    walkthrough: list[Step] | None = None

    def __post_init__(self) -> None:
        if not self.title.strip() or not self.summary.strip():
            raise ValueError("title and summary must not be empty")


class Description(Struct, frozen=True, kw_only=True):
    run: str
    title: str
    summary: str
    walkthrough: tuple[Step, ...]
    usage: Usage


async def describe(session: Session, emit: Emit) -> Description:
    """A change too large for one request is described in parts, which are then joined."""
    change = session.change
    if not change.files:
        raise UserError("There are no changes to describe.")
    async with consult(session, "describe", change.label, emit) as consultation:
        accounts = await _tell(consultation, "The change", consultation.listings().values())
        while len(accounts) > 1:
            parts = [json.encode(account).decode() for account in accounts]
            accounts = await _tell(consultation, "Accounts of parts of the change, to join", parts)
            if len(accounts) >= len(parts):
                raise UserError("The model's window is too small for this change. Use --path.")
        run, usage = consultation.court.run, consultation.court.models.usage
    account, changed = accounts[0], {file.path for file in change.files}
    steps = (
        replace(step, paths=[path for path in step.paths or () if path in changed])
        for step in account.walkthrough or ()
    )
    title, summary = one_line(account.title).strip(), account.summary.strip()
    return Description(run=run, title=title, summary=summary, walkthrough=tuple(steps), usage=usage)


async def describe_pull(
    desk: Desk, *, post: bool, retitle: bool = False, paths: tuple[str, ...] = ()
) -> Description:
    """Posting keeps what the author wrote, and replaces only our own section."""
    pull = await desk.pull()
    async with desk.session(replace(pull, body=_with_section(pull.body, "")), paths) as session:
        description = await describe(session, desk.emit)
    if post:
        pull = await desk.pull()  # the author may have edited it meanwhile
        body = _with_section(
            pull.body, f"{_START}\n\n{description_markdown(description)}\n\n{_END}"
        )
        if len(body) > desk.host.max_body:
            raise UserError("The pull request's description has no room for more. Shorten it.")
        # On GitLab the title is what makes a request a draft.
        draft = re.match(r"(?i)(draft:|\[draft\]|\(draft\)) *", pull.title)
        title = (draft[0] if draft else "") + description.title if retitle else pull.title
        await desk.host.edit_pull(pull.number, title=title, body=body)
    return description


def description_markdown(description: Description) -> str:
    steps = []
    for number, step in enumerate(description.walkthrough, 1):
        paths = step.paths or []
        named = [markdown_code(path) for path in paths[:_NAMED_PATHS]]
        named += [f"{len(paths) - _NAMED_PATHS} more"] if len(paths) > _NAMED_PATHS else []
        where = f" ({', '.join(named)})" if named else ""
        steps.append(f"{number}. {markdown_line(step.change)}{where}")
    return "\n\n".join(filter(None, (markdown_text(description.summary), "\n".join(steps))))


def _with_section(body: str, section: str) -> str:
    before, started, rest = body.partition(_START)
    _, ended, after = rest.partition(_END)
    pieces = (before, section, after) if started and ended else (body.replace(_START, ""), section)
    return "\n\n".join(filter(None, (piece.strip("\r\n") for piece in pieces)))


async def _tell(consultation: Consultation, title: str, texts: Iterable[str]) -> list[_Account]:
    system = prompts.load(__package__, "describe", language=consultation.court.settings.language)
    parts = list(_parts(texts, consultation.room))

    async def tell(number: int, part: str) -> _Account:
        label = f"{title}, part {number} of {len(parts)}" if len(parts) > 1 else title
        shared = f"{consultation.background()}\n\n{sections((label, part))}".strip()
        return await consultation.ask(Prompt(system, shared), _Account)

    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(tell(*numbered)) for numbered in enumerate(parts, 1)]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]


def _parts(texts: Iterable[str], room: int) -> Iterator[str]:
    """A text that runs over into the next part has its first line, the file's name, repeated."""
    lines: list[str] = []
    used, width = 0, max(room // 8, 1)
    for text in texts:
        heading = text.partition("\n")[0][:200]
        pieces = (ln[at : at + width] for ln in text.split("\n") for at in range(0, len(ln), width))
        for index, piece in enumerate(pieces):
            size = len(piece.encode(errors="replace")) + 1
            if used + size > room:
                yield "\n".join(lines)
                lines, used = [heading] if index and heading.startswith("## ") else [], 0
            lines.append(piece)
            used += size
    yield "\n".join(lines)
