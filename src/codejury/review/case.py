"""Everything known about a change before anyone judges it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import Struct

from codejury.domain.change import Change
from codejury.review.casefile.exclusions import exclusions, uncover
from codejury.review.casefile.guidance import Guidance, load_guidance
from codejury.review.casefile.related import Related, open_related
from codejury.review.casefile.source import Source
from codejury.review.casefile.units import Unit, split_units
from codejury.review.checks.rules import load_rules
from codejury.review.court import Court, Extras
from codejury.review.findings.grounding import Grounder
from codejury.review.findings.learning import Lessons, load_lessons
from codejury.review.jury.roster import Roster, seat_jury


class Case(Struct, frozen=True, kw_only=True):
    change: Change
    court: Court
    extras: Extras
    roster: Roster
    source: Source
    unseen: dict[str, str]  # files to review whose content is not to be had, with the reason
    units: list[Unit]
    guidance: Guidance
    lessons: Lessons
    related: Related
    grounder: Grounder


@asynccontextmanager
async def open_case(change: Change, court: Court, extras: Extras) -> AsyncIterator[Case]:
    """Every file that users write is read here, so a mistake in one costs no model call."""
    settings, trusted = court.settings, court.trusted
    change, unseen = await uncover(change, trusted, settings)
    excluded = await exclusions(change, trusted, settings)
    source = Source(change, excluded, court.models.masker)
    await source.load()
    roster = await seat_jury(court, source.files, extras.avoid_vendor)
    rules = await load_rules(trusted)
    guidance = await load_guidance(
        trusted, source.files, rules, settings.review_context, roster.path_briefs
    )
    lessons = await load_lessons(source, court)
    async with open_related(change, court, for_jurors=bool(roster.jurors)) as related:
        yield Case(
            change=change,
            court=court,
            extras=extras,
            roster=roster,
            source=source,
            unseen=unseen,
            units=split_units(source, related) if roster.jurors else [],
            guidance=guidance,
            lessons=lessons,
            related=related,
            grounder=Grounder(source),
        )
