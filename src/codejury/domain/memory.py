"""What a review leaves for the next one, besides its findings."""

from msgspec import Struct

from codejury.domain.findings import Finding


class Lookup(Struct, frozen=True, array_like=True):
    tool: str
    arguments: str  # as JSON
    result: str  # a digest


class Reading(Struct, frozen=True, omit_defaults=True):
    """One juror's answer about one hunk. Its key covers all else that the answer rested on."""

    findings: tuple[Finding, ...] = ()
    first_line: int = 0  # where the hunk stood, so that its findings can move with it
    lookups: tuple[Lookup, ...] = ()
    lessons: tuple[str, ...] = ()  # a digest of each false alarm that the juror was told of


class Track(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a finding stood in the code when it was last reported."""

    introduced: bool = False  # it lies on lines that the change edits
    in_base: int = 0  # how often those lines stand in the base too
    merged: bool = False  # still open, but set aside for as long as the base holds its code
    overruled: bool = False  # by a person, whose word may lapse
    within: tuple[str, ...] = ()  # this and the next are as in a `Lesson`
    fingerprint: dict[str, str] = {}
    upheld: bool = False  # by the prover, which can then take that back only over something new
    stood_on: dict[str, str] = {}  # digests of the change as it was then, or when first reported
    rests_on: dict[str, str] = {}  # once it is closed: a digest of each file that showed it


class Memory(Struct, frozen=True, kw_only=True, omit_defaults=True):
    readings: dict[str, Reading] = {}  # by key, for a machine that has no database of them
    closed: tuple[Finding, ...] = ()  # watched, in case what closed them is taken back
    tracks: dict[str, Track] = {}  # by finding id
    settled: str = ""  # a digest of the code and settings, if every step got its answers
    base: str = ""  # the trees' ids
    head: str = ""
    description: str = ""  # a digest
    sample: tuple[str, ...] = ()  # digests of some edited lines, to know the same work again
