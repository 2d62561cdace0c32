"""The prover's answers, kept so that a review of the very same change asks nothing twice.

The journal of requests cannot do that: an experiment's output differs from run to run.
"""

import msgspec
from msgspec import Struct

from codejury.domain.findings import Finding
from codejury.review.context.units import digest
from codejury.review.prepared import PreparedReview
from codejury.review.proving.replies import WrittenRuling
from codejury.store.journal import Journal


class StoredAnswer(Struct, frozen=True):
    ruling: WrittenRuling  # with its experiment written out, to be verified again
    borne_out: bool


class StoredAnswers:
    def __init__(self, prepared: PreparedReview, *circumstances: str) -> None:
        """`circumstances` are who is asked, and what."""
        change, context = prepared.change, prepared.context
        trees = [tree.id for tree in (change.base, change.head) if tree]
        self._journal, self._reuse = Journal(context.db), context.settings.review.cache
        self._scope = digest(
            *circumstances,
            *(trees or (unit.key for unit in prepared.units)),
            change.description,
            change.background,
            str(prepared.guidance.for_paths(list(prepared.source.files))),
        )

    def get(self, finding: Finding) -> StoredAnswer | None:
        stored = self._journal.get(self._key(finding)) if self._reuse else None
        return msgspec.json.decode(stored, type=StoredAnswer) if stored else None

    def put(self, finding: Finding, answer: StoredAnswer) -> None:
        self._journal.put(self._key(finding), msgspec.json.encode(answer))

    def _key(self, f: Finding) -> str:
        merged = (claim.title for claim in f.claims)
        claim = digest(f.id, f.severity, f.title, f.body, f.suggestion or "", *merged)
        return f"prover {self._scope} {claim}"
