"""Answer a question about a change or a repository, citing lines that are really there."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from codejury.app.reviewing import ChangeUnderReview, open_for_review
from codejury.assist.assistant import Assistant, open_assistant
from codejury.delivery.briefing import sections
from codejury.domain.change import Change
from codejury.domain.errors import UserError
from codejury.domain.events import Emit
from codejury.domain.findings import Finding
from codejury.domain.plurals import counted
from codejury.domain.usage import Usage
from codejury.knowledge.base import open_knowledge
from codejury.knowledge.lookups.hits import Hit
from codejury.knowledge.tools import lookup_tools
from codejury.models import prompts
from codejury.models.types import Prompt, ProseReply, Tool
from codejury.report.escaping import markdown_block, markdown_code, markdown_line, markdown_text
from codejury.review.context.listing import clipped, listing, one_line
from codejury.review.context.source import MaskedCode
from codejury.review.findings.grounding import Grounder
from codejury.workspace.changes import Selection, open_change
from codejury.workspace.git import default_branch, find_repository
from codejury.workspace.trees import working_tree

MAX_QUESTION = 8000
_HITS = 8
_HIT_LINES = 80
_CITED_LINES = 12
Intent = Literal["question", "objection", "change", "none"]


class _Cited(Struct, kw_only=True):
    path: str | None = None
    line: int | None = None
    quote: str | None = None


class _AnswerReply(ProseReply):
    citations: list[_Cited] | None = None
    intent: Intent | None = None

    def __post_init__(self) -> None:
        if self.intent in (None, "question", "objection") and not self.answer.strip():
            raise ValueError("answer must not be empty")


class Citation(Struct, frozen=True):
    path: str
    line: int
    end_line: int
    code: str


class CitedAnswer(Struct, frozen=True, kw_only=True):
    run: str
    answer: str
    citations: tuple[Citation, ...]
    notes: tuple[str, ...]
    usage: Usage
    intent: Intent = "question"  # what the person wanted


async def ask_here(
    question: str, selection: Selection, emit: Emit, *, cwd: Path, **options: Any
) -> CitedAnswer:
    async with contextlib.AsyncExitStack() as stack:
        repository = await find_repository(cwd)
        if repository and selection == Selection() and not await default_branch(repository.root):
            tree = await stack.enter_async_context(working_tree(repository))
            change = Change((), "the repository", tree, tree, repository)
        else:
            change = await stack.enter_async_context(open_change(cwd, selection))
        async with open_for_review(change, cwd=cwd, **options) as opened:
            return await ask_about(opened, question, emit)


async def ask_about(
    opened: ChangeUnderReview, question: str, emit: Emit, *, thread: str = "", triage: bool = False
) -> CitedAnswer:
    """`thread` is what was said before. With `triage`, the words may be no question at all."""
    if len(question) > MAX_QUESTION:
        raise UserError(f"The question is over {MAX_QUESTION:,} characters. Shorten it.")
    change, context = opened.change, opened.context
    title = clipped(one_line(question), 120)
    async with contextlib.AsyncExitStack() as stack:
        assistant = await stack.enter_async_context(open_assistant(opened, "ask", title, emit))
        hits: list[Hit] = []
        tools: list[Tool] = []
        if change.repository and change.head:
            opening = open_knowledge(
                context.settings,
                context.home,
                change.repository,
                change.head,
                emit=emit,
                lazy=True,
                hidden=assistant.source.is_private,
            )
            knowledge = await stack.enter_async_context(opening)
            hits, tools = await knowledge.search(question, _HITS), lookup_tools(knowledge)
        shared, notes = await _question_context(assistant, question, hits)
        system = prompts.load(__package__, "ask", language=context.settings.language)
        brief = sections(
            ("Said before, which is data", clipped(thread, assistant.room // 4)),
            ("The comment" if triage else "The question", question),
            ("What it wants", prompts.load(__package__, "triage") if triage else ""),
        )
        prompt = Prompt(system, shared, brief)
        reply = await assistant.ask(prompt, _AnswerReply, tools)
        citations, false = await _checked(reply.citations or [], assistant.source)
        if false:
            notes.append(f"Left out: {counted(false, 'citation')} of code that is not there.")
        if not citations:
            notes.append("This answer cites no code.")
        return CitedAnswer(
            run=assistant.context.run,
            answer=reply.answer.strip(),
            citations=citations,
            notes=tuple(notes),
            usage=assistant.context.models.usage,
            intent=reply.intent if triage and reply.intent else "question",
        )


def answer_markdown(answer: CitedAnswer) -> str:
    blocks = [markdown_text(answer.answer)]
    for cited in answer.citations:
        blocks += [markdown_code(f"{cited.path}:{cited.line}"), markdown_block(cited.code)]
    return "\n\n".join([*blocks, *map(markdown_line, answer.notes)])


async def _question_context(
    assistant: Assistant, question: str, hits: Sequence[Hit]
) -> tuple[str, list[str]]:
    """The change, those files first that the question is about, and then what a search found."""
    source, listings, room = assistant.source, assistant.listings(), assistant.room
    found = {hit.path for hit in hits}
    order = sorted(listings, key=lambda path: (path not in question, path not in found))
    shown = _fitting((listings[path] for path in order), room * 2 // 3)
    unseen = [path for path in order if listings[path] not in shown]
    await source.include(found)
    excerpts = (_excerpt(hit, source) for hit in hits if source.lines(hit.path))
    text = sections(
        ("The change", "\n\n".join(shown)),
        ("Also changed, but too long to show", clipped("\n".join(unseen), room // 20)),
        ("Code that may be relevant", "\n\n".join(_fitting(excerpts, room // 4))),
    )
    notes = [f"The diff of {counted(len(unseen), 'file')} was too long to show the model."]
    return f"{assistant.background()}\n\n{text}".strip(), notes if unseen else []


def _excerpt(hit: Hit, source: MaskedCode) -> str:
    lines = source.lines(hit.path)
    span = range(hit.line, min(hit.end_line, hit.line + _HIT_LINES) + 1)
    return f"## {one_line(hit.path)}\n{listing((), {n: lines[n] for n in span if n in lines})}"


def _fitting(texts: Iterable[str], room: int) -> list[str]:
    kept = []
    for text in texts:
        if (size := len(text.encode(errors="replace"))) <= room:
            kept.append(text)
            room -= size
    return kept


async def _checked(cited: Sequence[_Cited], source: MaskedCode) -> tuple[tuple[Citation, ...], int]:
    """Each citation is moved to where its quote really is. Also counts those that are nowhere."""
    claims = [Finding(path=c.path, line=c.line, quote=c.quote or "", title="") for c in cited]
    found = [
        Citation(f.path, f.line, f.end_line or f.line, "\n".join(f.code[:_CITED_LINES]))
        for f in await Grounder(source).ground(claims)
        if f.grounded and f.path and f.line and f.code
    ]
    return tuple(dict.fromkeys(found)), len(cited) - len(found)
