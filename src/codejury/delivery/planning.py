"""The Planner proposes where to edit. Code then checks each place, and adds its callers."""

import posixpath
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from codejury.delivery.briefing import bullets, callers_text, sections, work_order
from codejury.delivery.callers import with_callers
from codejury.delivery.context import LOOKUPS_PER_ROUND, DeliveryContext
from codejury.delivery.conventions import conventions
from codejury.delivery.excerpts import Wanted, find_definition
from codejury.delivery.reading import folder_listing, lookups
from codejury.delivery.retrieval import retrieve
from codejury.domain.change import Tree
from codejury.domain.deliveries import Delivery
from codejury.domain.errors import UserError
from codejury.domain.tickets import MAX_STEPS, Plan, Step, Target
from codejury.knowledge.base import Knowledge
from codejury.knowledge.parsing.outline import definitions
from codejury.knowledge.shim import SHIM, write_shim
from codejury.languages.paths import ecosystem_of, is_test_file, role_of
from codejury.models import prompts
from codejury.models.types import Forfeit, Prompt
from codejury.review.context.listing import clipped
from codejury.workspace.git import decode_path, try_git
from codejury.workspace.trees import EXECUTABLE, EditedTree, File

_CODE_CHARS = 4000
_CONVENTION_BYTES = 700
_LISTING_BYTES = 500
_NAMES = 6
_FILES_PER_NAME = 10
_TEST_FILES = 3
_GUESSED_HITS = 3


class _Proposed(Struct, kw_only=True):
    path: str
    symbols: list[str] | None = None
    change: str
    criteria: list[int] | None = None


class _PlannerReply(Struct, kw_only=True):
    summary: str | None = None
    steps: list[_Proposed]
    test_files: list[str] | None = None
    risks: list[str] | None = None

    def __post_init__(self) -> None:
        if not self.steps:
            raise ValueError("give at least one step")


class _Index:
    """What the base really holds."""

    def __init__(self, knowledge: Knowledge, tree: Tree) -> None:
        self._knowledge, self._tree = knowledge, tree

    async def targets(self, names: Iterable[str]) -> tuple[Target, ...]:
        return tuple([await self._target(name) for name in dict.fromkeys(names) if name.strip()])

    async def tests(self, targets: Iterable[Target]) -> tuple[str, ...]:
        """The files that cover the targets: by symbol where there are any, else by file."""
        for target in targets:
            for name in (str(target), target.path) if role_of(target.path) != "test" else ():
                with suppress(UserError):
                    hits = await self._knowledge.tests(name)
                    if files := [hit.path for hit in hits if is_test_file(hit.path)]:
                        return tuple(dict.fromkeys(files))[:_TEST_FILES]
        return ()

    async def mentioned(self, path: str, texts: Iterable[str]) -> list[str]:
        """A source file's definitions that are named in the first text to name any."""
        file = await self._target(path)
        if file.symbol or not file.exists or role_of(file.path) == "test":
            return []
        found = definitions(file.path, (await self._tree.read([file.path]))[file.path])
        for text in texts:
            words = dict.fromkeys(re.findall(r"\w+(?:\.\w+)*", text))
            names = [d.name for word in words for d in find_definition(found, word)[:1]]
            # "`size` of `Cart`" means the method, and not all of its class.
            if inner := [n for n in names if not any(o.startswith(f"{n}.") for o in names)]:
                return [f"{file.path}::{name}" for name in inner]
        return []

    async def _target(self, name: str) -> Target:
        given, _, symbol = name.strip().partition("::")
        path = posixpath.normpath(given.strip().replace("\\", "/"))
        blobs = await self._tree.blobs()
        near = [] if path in blobs else [known for known in blobs if known.endswith(f"/{path}")]
        path = near[0] if len(near) == 1 and symbol else path
        if not symbol or path not in blobs:
            return Target(path=path, symbol=symbol or None, exists=path in blobs)
        content = (await self._tree.read([path]))[path]
        if not (found := find_definition(definitions(path, content), symbol)):
            return Target(path=path, symbol=symbol, exists=symbol.encode() in content)
        return await with_callers(self._knowledge, path, found[0].name)


async def plan(delivery: Delivery, context: DeliveryContext) -> Delivery:
    """Without a Planner, or if it fails, the plan holds only the tickets' guesses."""
    tree = await context.clone.tree(delivery.base)
    async with context.knowledge(delivery.base) as knowledge:
        index = _Index(knowledge, tree)
        guesses = await index.targets(
            name for ticket in delivery.approved for name in ticket.targets
        )
        if context.settings.delivery.planner_enabled:
            reply = await _ask(
                delivery, context, knowledge, tree, guesses, await index.tests(guesses)
            )
            if not isinstance(reply, Forfeit):
                return replace(delivery, plan=await _checked(reply, index, delivery))
            delivery = context.noted(delivery, f"Dev worked without a plan: {reply.reason}")
        leads: list[str] = []
        if not any(target.exists for target in guesses):
            hits = await knowledge.search(_query(delivery), _GUESSED_HITS)
            leads = [f"{hit.path}::{hit.symbol or ''}" for hit in hits]
        found = await index.targets(leads)
        tests = (await index.tests((*guesses, *found)))[:1]
    return replace(
        delivery, plan=Plan(steps=(Step(change="", targets=guesses),), leads=found, tests=tests)
    )


async def _checked(reply: _PlannerReply, index: _Index, delivery: Delivery) -> Plan:
    steps, criteria = [], delivery.criteria
    for step in reply.steps:
        symbols = [
            s if re.match(r"\S+\.\w+::", s) else f"{step.path}::{s}" for s in step.symbols or ()
        ] or await index.mentioned(step.path, [step.change, _query(delivery)])
        steps.append(Step(change=step.change, targets=await index.targets(symbols or [step.path])))
    # A Planner that numbers no criteria has said nothing about them.
    met = {number for step in reply.steps for number in step.criteria or ()}
    checked = Plan(
        summary=reply.summary or "",
        steps=tuple(steps),
        risks=tuple(reply.risks or ()),
        uncovered=tuple(text for n, text in enumerate(criteria, 1) if met and n not in met),
    )
    named = tuple(target.path for target in await index.targets(reply.test_files or ()))
    return replace(checked, tests=named or (await index.tests(checked.targets))[:1])


async def _ask(
    delivery: Delivery,
    context: DeliveryContext,
    knowledge: Knowledge,
    tree: Tree,
    guesses: tuple[Target, ...],
    tests: tuple[str, ...],
) -> _PlannerReply | Forfeit:
    models, seat, query = context.models, await context.seat("planner"), _query(delivery)
    rounds = context.settings.delivery.planner_max_rounds
    blobs = await tree.blobs()
    # A definition that is yet to be written still says which file matters.
    existing = [t if t.exists else replace(t, symbol=None) for t in guesses if t.path in blobs]
    # Dev reads the documents and tests that it must edit. To plan that takes only their names.
    quoted = [t for t in existing if role_of(t.path) not in ("doc", "test")] or existing
    unquoted = dict.fromkeys(target.path for target in existing if target not in quoted)
    named = [Wanted(t.path, [t.symbol] if t.symbol else [], about=query) for t in quoted]
    limit = min(_CODE_CHARS, models.budget(seat) // 3)
    places = (caller.partition("::") for target in guesses for caller in target.callers)
    nearby = [Wanted(path, [symbol]) for path, _, symbol in places if not symbol.isdigit()]
    found = await retrieve(context, knowledge, tree, query, named, limit, nearby)
    paths = [target.path for target in guesses]
    case = sections(
        ("The project's conventions", await conventions(context, paths, _CONVENTION_BYTES)),
        *found,
        ("Also likely to change", " ".join(unquoted)),
        ("Callers", callers_text(guesses)),
        ("Its tests", " ".join(tests)),
        (
            "Folders",
            await _folders(tree, [t.path for t in guesses if not t.exists and not t.symbol]),
        ),
        ("Files named alike", _namesakes(blobs, paths, tests)),
        ("Other files that mention these names", await _mentions(delivery, context, guesses)),
    )
    answer = await models.ask(
        seat,
        Prompt(
            prompts.load(__package__, "planner", steps=MAX_STEPS),
            f"{work_order(delivery)}\n\n{case}",
        ),
        _PlannerReply,
        stage="planner",
        tools=lookups(knowledge, tree, models.masker),
        max_lookups=(rounds - 1) * LOOKUPS_PER_ROUND,
        max_turns=rounds,
        tree=await _with_shim(delivery, context, tree)
        if models.router.is_agent(seat.route)
        else None,
        ticket=delivery.ticket_keys,
    )
    return answer if isinstance(answer, Forfeit) else answer.value


async def _folders(tree: Tree, paths: list[str]) -> str:
    """The top one, and those in which one of `paths`, a new file, would have to fit."""
    blobs = [path for path in await tree.blobs() if not path.startswith(".")]
    folders = list(dict.fromkeys(["", *map(posixpath.dirname, paths)]))[:_TEST_FILES]
    listings = {folder: folder_listing(blobs, folder) for folder in folders}
    if len(listings[""]) > _LISTING_BYTES:  # the search finds source files, but not the rest
        others = (path for path in blobs if "/" in path or not ecosystem_of(path))
        listings[""] = folder_listing(others, "")
    # The start of a long folder says nothing about the rest.
    return bullets(
        f"{folder or '.'}/: {clipped(text, _LISTING_BYTES)}"
        for folder, text in listings.items()
        if text and (not folder or len(text) <= _LISTING_BYTES)
    )


def _namesakes(known: Iterable[str], paths: list[str], named: tuple[str, ...]) -> str:
    """A file's docs, types and tests often bear its name."""

    def stem(path: str) -> str:
        name = posixpath.basename(path).partition(".")[0].lower()
        return re.sub(r"^test_|_(test|spec)$", "", name)

    stems = {stem(path) for path in paths} - {"", "__init__", "index", "main"}
    alike = [path for path in known if stem(path) in stems and path not in (*paths, *named)]
    return " ".join(alike) if len(alike) <= _FILES_PER_NAME else ""


async def _mentions(
    delivery: Delivery, context: DeliveryContext, guesses: tuple[Target, ...]
) -> str:
    """The docs, types and tests that a change must keep up with are seldom among its callers."""
    spelt_as_code = re.findall(r"\b[A-Za-z]+(?:_[a-z]|[a-z][A-Z])\w*", _query(delivery))
    symbols = [target.symbol.rpartition(".")[2] for target in guesses if target.symbol]
    known, files = {target.path for target in guesses}, dict[str, list[str]]()
    names = dict.fromkeys(
        word for word in (*symbols, *spelt_as_code) if word.isidentifier() and word[:2] != "__"
    )
    for name in list(names)[: 3 * _NAMES]:
        grep = ("grep", "-IlwFz", "-e", name, delivery.base)
        listed = decode_path((await try_git(context.clone.store, *grep)).stdout).split("\0")[:-1]
        others = [path for entry in listed if (path := entry.partition(":")[2]) not in known]
        # A name that only the tickets use, such as that of a built-in error, leads nowhere.
        relevant = name in symbols or len(others) < len(listed) or name in delivery.request
        if relevant and 0 < len(others) <= _FILES_PER_NAME:
            files[name] = others
        if len(files) == _NAMES:
            break
    return bullets(f"{name}: {' '.join(paths)}" for name, paths in files.items())


async def _with_shim(delivery: Delivery, context: DeliveryContext, tree: Tree) -> Tree:
    with tempfile.TemporaryDirectory(prefix="codejury-") as folder:
        shim = await write_shim(Path(folder), context.home, context.clone.repository, delivery.base)
        return EditedTree(tree, {SHIM: File(shim.read_bytes(), EXECUTABLE)})


def _query(delivery: Delivery) -> str:
    texts = ((t.title, t.description, *t.acceptance, *t.targets) for t in delivery.approved)
    request = "" if delivery.declined else delivery.request
    return "\n".join([*(text for ticket in texts for text in ticket), request])
