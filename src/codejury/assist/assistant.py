"""What `describe` and `ask` share: one model, a recorded run, and the change as it may be sent."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from codejury.app.faults import masked
from codejury.app.reviewing import ChangeUnderReview
from codejury.delivery.briefing import sections
from codejury.domain.errors import UserError
from codejury.domain.events import Emit
from codejury.domain.seats import Seat
from codejury.models.advice import how_to_add_a_model
from codejury.models.types import Forfeit, Prompt, Tool
from codejury.review.context.exclusions import exclusions
from codejury.review.context.listing import clipped, heading, render_change
from codejury.review.context.source import MaskedCode
from codejury.review.run import RunContext, open_run
from codejury.store.runs import Runs
from codejury.workspace.trust import private_files

T = TypeVar("T")
_MOST_BYTES = 120_000
_DESCRIPTION_BYTES = 3000


class Assistant(Struct, frozen=True):
    kind: str
    context: RunContext
    seat: Seat
    source: MaskedCode

    @property
    def room(self) -> int:
        """Bytes of code that one request takes, leaving space for instructions and lookups."""
        return min(self.context.models.budget(self.seat) * 2 // 3, _MOST_BYTES)

    def background(self) -> str:
        """The author's words, and the files that no model is sent."""
        change = self.source.change
        said = clipped(change.description, min(_DESCRIPTION_BYTES, self.room // 10))
        unsent = (heading(file) for file in change.files if file.path in self.source.excluded)
        return sections(
            ("The author's description", "\n".join(f"> {line}" for line in said.splitlines())),
            ("Also changed, but not shown", clipped("\n".join(unsent), self.room // 10)),
        )

    def listings(self) -> dict[str, str]:
        change = self.source.change
        files = self.source.files.items()
        return {path: render_change(replace(change, files=(file,))) for path, file in files}

    async def ask(self, prompt: Prompt, reply: type[T], tools: Sequence[Tool] = ()) -> T:
        lookups = self.context.settings.jury.tool_calls if tools else 0
        answer = await self.context.models.ask(
            self.seat,
            prompt,
            reply,
            stage=self.kind,
            tools=tools if lookups else (),
            max_lookups=lookups,
            tree=self.source.change.head,
        )
        if isinstance(answer, Forfeit):
            raise UserError(
                f"{self.seat.route} gave no answer: {answer.reason.rstrip('.')}. "
                "`codejury doctor` checks the model."
            )
        return answer.value


@asynccontextmanager
async def open_assistant(
    opened: ChangeUnderReview, kind: str, title: str, emit: Emit
) -> AsyncIterator[Assistant]:
    change, runs = opened.change, Runs(opened.context.db)
    run = runs.start(
        kind, masked(title), change.repository.id if change.repository else None, change.branch
    )
    status = "failed"
    try:
        async with open_run(opened.environment(runs.recorder(run, emit)), run) as context:
            if not (seat := context.models.router.role("review")):
                raise UserError(f"`{kind}` needs a model. {how_to_add_a_model(context.env)}")
            excluded = await exclusions(change, context.trusted, context.settings)
            private = await private_files(change, context.trusted)
            source = MaskedCode(change, excluded, context.models.masker, private)
            await source.load()
            yield Assistant(kind, context, seat, source)
        status = "done"
    finally:
        runs.finish(run, status)
