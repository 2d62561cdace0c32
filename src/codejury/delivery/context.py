"""What every stage of a delivery works with."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager

from msgspec import field
from msgspec.structs import replace

from codejury.delivery.background import BackgroundTests
from codejury.delivery.clone import Clone
from codejury.domain.change import Change, FileChange
from codejury.domain.deliveries import Delivery
from codejury.domain.errors import UserError
from codejury.domain.events import Notice
from codejury.domain.masking import Masker
from codejury.domain.report import SuiteReport
from codejury.domain.seats import Seat
from codejury.knowledge.base import Knowledge, open_knowledge
from codejury.review.run import RunContext
from codejury.testing.once import Once
from codejury.testing.printed import output_masker
from codejury.testing.summary import quotes_output
from codejury.workspace.changes import between

LOOKUPS_PER_ROUND = 4


class GiveUp(Exception):
    """The delivery cannot go on. The message says why, and what the user can do."""

    def __init__(self, message: str, delivery: Delivery | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.delivery = delivery  # as far as the step got, where that is worth keeping


class DeliveryContext(RunContext, frozen=True, kw_only=True):
    clone: Clone
    test_runs: BackgroundTests = field(default_factory=BackgroundTests)
    once: Once = field(default_factory=Once)

    def mask(self, text: str) -> str:
        return self.models.masker.mask(text)

    async def mask_output(self, delivery: Delivery, text: str) -> str:
        """For what the project's code printed, which may be a credential with no name beside it."""

        async def search() -> Masker:
            return await output_masker(self.models.masker, await self.clone.tree(delivery.base))

        return text and (await self.once(("secrets", delivery.base), search)).mask(text)

    async def mask_reports(
        self, delivery: Delivery, reports: Iterable[SuiteReport]
    ) -> tuple[SuiteReport, ...]:
        async def masked(report: SuiteReport) -> str:
            if quotes_output(report):
                return await self.mask_output(delivery, report.detail)
            return self.mask(report.detail)

        return tuple([replace(report, detail=await masked(report)) for report in reports])

    async def seat(self, role: str) -> Seat:
        models = self.models
        if seat := await models.dev_seat() if role == "dev" else models.router.role(role):
            return seat
        raise UserError(f"No model is configured for the {role} stage. Run `codejury init`.")

    def noted(self, delivery: Delivery, text: str) -> Delivery:
        """Tell the user something now, and again in the result."""
        self.emit(Notice(text := self.mask(text)))
        return replace(delivery, notes=tuple(dict.fromkeys((*delivery.notes, text))))

    @asynccontextmanager
    async def knowledge(self, commit: str) -> AsyncIterator[Knowledge]:
        tree = await self.clone.tree(commit)
        async with open_knowledge(
            self.settings,
            self.home,
            self.clone.repository,
            tree,
            db=self.db,
            models=self.models,
            emit=self.emit,
            lazy=not self.settings.knowledge.auto_refresh,
        ) as knowledge:
            yield knowledge

    @asynccontextmanager
    async def change(self, delivery: Delivery, head: str) -> AsyncIterator[Change]:
        """From the base to a commit. Its tests look in the user's checkout for their tools."""
        async with between(self.clone.repository, delivery.base, head, merge_base=False) as change:
            yield replace(
                change,
                repository=self.clone.project,
                label=delivery.title,
                branch=delivery.branch,
            )

    @asynccontextmanager
    async def planned_change(self, delivery: Delivery) -> AsyncIterator[Change]:
        """The files that the plan names, on the base's tree: all that is known before Dev."""
        targets = (*delivery.plan.targets, *delivery.plan.leads) if delivery.plan else ()
        paths = dict.fromkeys(target.path for target in targets)
        async with self.change(delivery, delivery.base) as unchanged:
            yield replace(unchanged, files=tuple(FileChange(path, "modified") for path in paths))


Work = Callable[[Delivery, DeliveryContext], Awaitable[Delivery]]
