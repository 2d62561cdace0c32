"""When a change is so slight, and so well tested, that no model need review it."""

from collections.abc import Iterator
from itertools import pairwise

from codejury.domain.change import Change, FileChange
from codejury.domain.deliveries import Delivery
from codejury.domain.report import NOT_WAITED_FOR
from codejury.domain.tickets import Target
from codejury.knowledge.parsing.outline import definitions
from codejury.languages.paths import ecosystem_of, is_test_file, supports_tests
from codejury.review.checks.test_changes.additions import may_weaken_tests

MAX_FILES = 2
MAX_CRITERIA = 4
MAX_LINES = 120


async def qualifies(delivery: Delivery, change: Change) -> bool:
    return (
        delivery.attempts == 1
        and not (delivery.judgement or delivery.instructions or delivery.fixes)
        and {suite.signal for suite in delivery.tests} == {"green"}
        and not any(NOT_WAITED_FOR in suite.detail for suite in delivery.tests)
        and _is_trivial(delivery)
        and _is_small(change)
        and await _edits_what_was_planned(delivery, change)
        and not any([await may_weaken_tests(file, change) for file in change.files])
    )


def _is_trivial(delivery: Delivery) -> bool:
    """One small ticket, aimed at definitions that exist."""
    targets = _source_targets(delivery)
    return (
        len(delivery.approved) == 1
        and len(delivery.criteria) <= MAX_CRITERIA
        and len({target.path for target in targets}) <= MAX_FILES
        and all(target.exists for target in targets)
    )


def _source_targets(delivery: Delivery) -> list[Target]:
    planned = delivery.plan.targets if delivery.plan else []
    return [target for target in planned if not supports_tests(target.path)]


def _is_small(change: Change) -> bool:
    """And only of source files: green tests say nothing for a workflow or a manifest."""
    code = [file for file in change.files if not is_test_file(file.path)]
    lines = sum(line.kind != " " for file in code for hunk in file.hunks for line in hunk.lines)
    return (
        1 <= len(code) <= MAX_FILES
        and lines <= MAX_LINES
        and all(ecosystem_of(f.path) for f in code)
    )


async def _edits_what_was_planned(delivery: Delivery, change: Change) -> bool:
    """A plan's words can name a definition by chance, as "add a flag" names `add`."""
    edited = {file.base_path: file for file in change.files}
    contents = await change.base.read(edited) if change.base else {}
    return any(
        definition.start <= number <= definition.end
        for target in _source_targets(delivery)
        if target.symbol and target.path in contents
        for definition in definitions(target.path, contents[target.path])
        if definition.name == target.symbol
        for number in _edited_lines(edited[target.path])
    )


def _edited_lines(file: FileChange) -> Iterator[int]:
    """The base's lines that were removed, or that were continued by an indented line."""
    for hunk in file.hunks:
        for previous, line in pairwise(hunk.lines):
            if line.kind == "+" and previous.old and line.text[:1].isspace():
                yield previous.old
    yield from (line.old for line in file.removed() if line.old)
