"""When a change is so slight, and so well tested, that no model need review it."""

import re

from codejury.domain.change import Change, FileChange
from codejury.domain.deliveries import Delivery
from codejury.knowledge.facts import enclosing
from codejury.knowledge.outline import definitions
from codejury.workspace.gate.layout import is_test_file, language_of, supports_tests

MAX_FILES = 2
MAX_CRITERIA = 4
MAX_LINES = 120
_HARMLESS = r"\s*($|#(?!\[)|//(?!go:)|import |from \S+ import |use )"
_SETS_UP_TESTS = r"(^|/)(conftest\.py|setup\.py|[^/]*\.(config|setup)\.\w+)$"


async def qualifies(delivery: Delivery, change: Change) -> bool:
    return (
        delivery.attempts == 1
        and not (delivery.judgement or delivery.instructions)
        and {suite.signal for suite in delivery.tests} == {"green"}
        and _is_trivial(delivery)
        and _is_small(change)
        and not any([await _may_weaken_tests(file, change) for file in change.files])
    )


def _is_trivial(delivery: Delivery) -> bool:
    """One small ticket, aimed at definitions that exist."""
    planned = delivery.plan.targets if delivery.plan else []
    targets = [target for target in planned if not supports_tests(target.path)]
    return (
        len(delivery.approved) == 1
        and len(delivery.criteria) <= MAX_CRITERIA
        and len({target.path for target in targets}) <= MAX_FILES
        and any(target.symbol for target in targets)
        and all(target.exists for target in targets)
    )


def _is_small(change: Change) -> bool:
    """And only of source files: green tests say nothing for a workflow or a manifest."""
    code = [file for file in change.files if not is_test_file(file.path)]
    lines = sum(line.kind != " " for file in code for hunk in file.hunks for line in hunk.lines)
    return (
        1 <= len(code) <= MAX_FILES
        and lines <= MAX_LINES
        and all(language_of(f.path) for f in code)
    )


async def _may_weaken_tests(file: FileChange, change: Change) -> bool:
    """An added line can disarm a test too, so only whole new tests count as safe."""
    if not is_test_file(file.base_path):
        # Rust and Python keep some tests beside the code.
        inline = any(re.search(r"#\[test\]|\bassert|>>> ", line.text) for line in file.removed())
        return inline or supports_tests(file.path) or bool(re.search(_SETS_UP_TESTS, file.path))
    if file.status == "added":
        return False
    if file.status != "modified" or not (change.base and change.head):
        return True
    if any(line.text.strip() for line in file.removed()):
        return True
    before, after = [
        definitions(file.path, (await tree.read([file.path])).get(file.path, b""))
        for tree in (change.base, change.head)
    ]
    old = {definition.name for definition in before}
    for line in file.added():
        holders = enclosing(after, line.new or 0)
        fresh = [d for d in holders if d.name not in old]
        in_new_test = any(
            d.kind == "test" or d.short_name.lower().startswith("test") for d in fresh
        )
        if ".only" in line.text or not (in_new_test or re.match(_HARMLESS, line.text)):
            return True
    return False
