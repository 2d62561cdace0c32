"""All that is loaded about a change before any model or test is run."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import Struct
from msgspec.structs import replace

from codejury.domain.change import Change
from codejury.review.checks.rules import load_rules
from codejury.review.checks.syntax import unchecked_notes
from codejury.review.context.exclusions import exclusions, uncover
from codejury.review.context.guidance import Guidance, load_guidance
from codejury.review.context.related import Related, open_related
from codejury.review.context.source import MaskedCode
from codejury.review.context.units import Unit, split_units
from codejury.review.findings.grounding import Grounder
from codejury.review.findings.learning import Lessons, load_lessons
from codejury.review.request import ReviewRequest
from codejury.review.roster.builder import Roster, build_roster
from codejury.review.run import RunContext
from codejury.workspace.trust import private_files


class PreparedReview(Struct, frozen=True, kw_only=True):
    change: Change  # the request's, with files that were moved out of an ignored path shown whole
    context: RunContext
    request: ReviewRequest
    roster: Roster
    source: MaskedCode
    unseen: dict[str, str]  # files to review whose content is not to be had, with the reason
    units: list[Unit]
    guidance: Guidance
    lessons: Lessons
    related: Related
    grounder: Grounder


@asynccontextmanager
async def prepare_review(
    request: ReviewRequest, context: RunContext
) -> AsyncIterator[PreparedReview]:
    """Every file that users write is read here, so a mistake in one costs no model call."""
    settings, trusted = context.settings, context.trusted
    change, unseen = await uncover(request.change, trusted, settings)
    excluded = await exclusions(change, trusted, settings)
    private = await private_files(change, trusted)
    source = MaskedCode(change, excluded, context.models.masker, private)
    await source.load()
    roster = await build_roster(context, source.files, change.written_by)
    unchecked = unchecked_notes(source.files.values(), source.contents)
    change = replace(change, notes=(*change.notes, *unchecked))
    rules = await load_rules(trusted)
    guidance = await load_guidance(
        trusted, source.files, rules, settings.review_context, roster.path_briefs
    )
    lessons = await load_lessons(source, context)
    async with open_related(change, context, for_jurors=bool(roster.jurors)) as related:
        yield PreparedReview(
            change=change,
            context=context,
            request=request,
            roster=roster,
            source=source,
            unseen=unseen,
            units=split_units(source, related) if roster.jurors else [],
            guidance=guidance,
            lessons=lessons,
            related=related,
            grounder=Grounder(source),
        )
