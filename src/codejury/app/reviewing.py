"""Loads the settings and rules that a change must be reviewed under."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.context import AppContext, Store, open_context
from codejury.domain.change import Change, Tree
from codejury.domain.errors import UserError
from codejury.domain.events import Emit, ignore
from codejury.domain.findings import Opinion
from codejury.domain.report import Report
from codejury.review.engine import review
from codejury.review.request import ReviewRequest, RunOptions
from codejury.review.run import RunEnvironment
from codejury.workspace.git import find_repository
from codejury.workspace.other_reviewers import other_reviewers
from codejury.workspace.trust import TrustedTree, edited_policy_files, trusted_tree

_REPEATED_FLAGS = ("jury.mode", "review.fail_on", "review.prove", "review.max_cost")


class ChangeUnderReview(Struct, frozen=True):
    """A change, with the settings and rules from before it."""

    change: Change
    context: AppContext
    trusted: TrustedTree

    def request(self, opinions: tuple[Opinion, ...] = ()) -> ReviewRequest:
        return ReviewRequest(self.change, opinions)

    def environment(self, emit: Emit = ignore) -> RunEnvironment:
        context = self.context
        return RunEnvironment(
            settings=context.settings,
            env=context.env,
            home=context.home,
            db=context.db,
            emit=emit,
            trusted=self.trusted,
        )


@asynccontextmanager
async def open_for_review(
    change: Change,
    *,
    cwd: Path,
    flags: Mapping[str, Any] = {},
    trust_change: bool = False,
    env_file: Path | None = None,
    store: Store | None = None,
) -> AsyncIterator[ChangeUnderReview]:
    """A long-lived caller passes its `store`, which then stays open."""
    trusted = await trusted_tree(change, trust_change=trust_change, cwd=cwd)
    context = await open_context(
        cwd,
        flags=flags,
        env_file=env_file,
        trusted=trusted,
        repository=change.repository,
        store=store,
    )
    unapplied = (await other_reviewers(trusted)).problems
    notes = (*context.notes, *unapplied, *await _policy_notes(change, trusted), *change.notes)
    source = change.source and replace(
        change.source,
        flags={key: flags[key] for key in _REPEATED_FLAGS if flags.get(key) is not None},
        trust_change=trust_change,
        foreign=change.foreign,
        with_results=bool(context.settings.tests.junit),
    )
    try:
        yield ChangeUnderReview(replace(change, notes=notes, source=source), context, trusted)
    finally:
        if store is None:
            context.store.close()


async def review_change(
    change: Change,
    *,
    opinions: tuple[Opinion, ...] = (),
    emit: Emit = ignore,
    run: str | None = None,
    **options: Any,
) -> Report:
    """`options` are those of `open_for_review`. `run` is the id of a run that was queued."""
    async with open_for_review(change, **options) as opened:
        recording = RunOptions(id=run, queued=run is not None)
        return await review(opened.request(opinions), opened.environment(emit), recording)


async def tool_opinions(logs: Mapping[str, bytes], cwd: Path) -> tuple[Opinion, ...]:
    """The results in SARIF logs, given by name."""
    if not logs:
        return ()
    from codejury.report.sarif import read_sarif

    repository = await find_repository(cwd)
    opinions = []
    for name, log in logs.items():
        try:
            opinions += read_sarif(log, repository.root if repository else cwd)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
    return tuple(opinions)


async def _policy_notes(change: Change, trusted: Tree) -> list[str]:
    if not (edited := edited_policy_files(change)):
        return []
    applied = await trusted.read(edited)
    proposed = await change.head.read(edited) if change.head else None
    own = [
        path for path in edited if proposed is not None and applied.get(path) == proposed.get(path)
    ]
    notes = (
        [f"The change edits {', '.join(own)}, and this review used the edited version."]
        if own
        else []
    )
    if held := [path for path in edited if path not in own]:
        notes.append(
            f"The change edits {', '.join(held)}. It is reviewed under the version from "
            "before the change. Pass --trust-change to use the edited one."
        )
    return notes
