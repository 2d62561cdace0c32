"""Commands that Dev asks for. They run in the sandbox, and what they write joins its work."""

import re
from collections.abc import Sequence

from msgspec import Struct

from codejury.delivery.briefing import both_ends
from codejury.delivery.context import DeliveryContext
from codejury.delivery.edits import path_objection
from codejury.delivery.environments import confined_environment
from codejury.domain.deliveries import Delivery
from codejury.domain.masking import has_mask
from codejury.testing.coverage_tables import without_coverage
from codejury.testing.experiments_tools import experiment_tools
from codejury.testing.shell import MAX_KEPT_BYTES, MAX_KEPT_FILES, run_commands

MAX_COMMANDS = 5
_COMMAND_CHARS = 20_000
_OUTPUT_CHARS = 3000
_FILES_NAMED = 20
_NOT_INSTALLED = r"exit code 127|No module named|Cannot find (module|package)"


class CommandsRun(Struct, frozen=True):
    passed: bool
    account: str  # for Dev
    files: dict[str, bytes | None] = {}

    @property
    def lacked_tools(self) -> bool:
        return not self.passed and bool(re.search(_NOT_INSTALLED, self.account))


async def run_for_dev(
    delivery: Delivery, context: DeliveryContext, commands: Sequence[str]
) -> CommandsRun:
    if len(commands) > MAX_COMMANDS or any(len(text) > _COMMAND_CHARS for text in commands):
        limit = f"{MAX_COMMANDS} commands of {_COMMAND_CHARS:,} characters"
        return CommandsRun(False, f"Nothing was run: one answer may hold {limit}.")
    if any(map(has_mask, commands)):
        return CommandsRun(False, "Nothing was run: a command holds a masked secret.")
    if not (test_env := await confined_environment(delivery, context)):
        return CommandsRun(False, "Nothing can be run here: there is no sandbox. Use edits alone.")
    tree = await context.clone.tree(delivery.draft or delivery.tip)
    near = [target.path for target in delivery.plan.targets] if delivery.plan else []
    tools = await experiment_tools(test_env, tree, near)
    done = await run_commands(test_env, tree, tools, commands)
    lines = []
    for command, ran in zip(commands, done.runs, strict=True):
        ending = "timed out" if ran.timed_out else f"exit code {ran.code}"
        output = await context.mask_output(delivery, without_coverage(ran.output, command))
        lines.append(f"$ {command[:300]}\n{both_ends(output, _OUTPUT_CHARS)}\n[{ending}]")
    files = {path: content for path, content in done.files.items() if not path_objection(path)}
    if files:
        lines.append(f"Files changed by this, and kept: {', '.join(sorted(files)[:_FILES_NAMED])}")
    if done.too_much:
        lines.append(
            f"No file was kept: over {MAX_KEPT_FILES} files or {MAX_KEPT_BYTES >> 20} MiB."
        )
    passed = all(ran.passed for ran in done.runs) and not done.too_much
    return CommandsRun(passed, "\n".join(lines), files)
