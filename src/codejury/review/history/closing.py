"""The one test that an open serious finding must pass before it stops barring `ACCEPT`.

Models answer differently from one call to the next, and each push asks again. Unless a new answer
has to rest on something new, enough pushes would clear any finding.
"""

from collections import defaultdict
from functools import cached_property

from codejury.domain.findings import Finding, Severity
from codejury.languages.paths import is_manifest, is_prose
from codejury.review.context.units import digest
from codejury.review.findings.merging import code_lines, tidy
from codejury.review.findings.replacements import squeeze
from codejury.review.history.code_edits import CodeEdits
from codejury.review.history.earlier import Earlier
from codejury.review.prepared import PreparedReview
from codejury.review.verdict import final_status

_AROUND, _BASE, _DESCRIPTION = "around", "base", "description"
_SHORT = 8  # characters of a digest


class Circumstances:
    """What a finding stands on, and whether a ruling rests on anything that has changed since."""

    def __init__(self, prepared: PreparedReview) -> None:
        self._prepared, self._code = prepared, CodeEdits(prepared.source)

    def of(self, finding: Finding) -> dict[str, str]:
        around = self._code.fingerprint(finding.path or "", finding.line) if finding.line else {}
        around = around or self._prepared.lessons.lesson_of(finding).fingerprint
        return self._shared | {_AROUND: _short(*sorted(around.values()))}

    def lacking(self, old: Earlier, ruled: Finding | None, *, needs_quote: bool) -> str:
        """Why a model's word, as `ruled` has it, cannot clear the finding. Empty if it can."""
        if not (ruled and (ruled.ruling or ruled.remarks)):
            return "nothing shows that it is fixed"
        decision = ruled.ruling.decision if ruled.ruling else "dismiss"
        if needs_quote and not (ruled.ruling and ruled.ruling.quote):
            return "its experiment no longer shows that it ran its check"
        if decision != "fixed":
            first_hearing = not old.track.upheld or self._prepared.request.previous.answered
            tried = ruled.proof and ruled.proof.result == "not_reproduced"
            by_experiment = ruled.dismissed and ruled.ruling and (tried or not ruled.ruling.path)
            if first_hearing or by_experiment:
                return ""
        if self._has_changed(old, ruled):
            return ""
        if decision == "fixed":
            return "the prover calls it fixed, but names no code that has changed"
        return "the prover upheld it before and not now, but names nothing that has changed"

    def _has_changed(self, old: Earlier, ruled: Finding) -> bool:
        then, finding = old.track.stood_on, old.finding
        now = self.of(finding)

        def differs(key: str) -> bool:
            return then.get(key) != now.get(key)

        if old.gone and not self._lines_remain(finding):
            return True
        if (then and differs(_AROUND)) or (ruled.intended and differs(_DESCRIPTION)):
            return True
        if not (ruled.ruling and ruled.ruling.path):
            return False
        if squeeze(ruled.ruling.quote) in squeeze("".join(finding.code)):
            return False
        if _is_words(ruled.ruling.path) and not _is_words(finding.path or ""):
            return False  # a changelog can say that code is fixed, but cannot fix it
        file = _group(ruled.ruling.path)
        return differs(file) or (file not in now and differs(_BASE))

    def _lines_remain(self, finding: Finding) -> bool:
        """Its quote also stops matching when a comment is put among its lines."""
        lines = set(map(tidy, self._prepared.source.lines(finding.path).values()))
        return not finding.removed and lines.issuperset(code_lines(finding))

    @cached_property
    def _shared(self) -> dict[str, str]:
        change = self._prepared.change
        edits = defaultdict(list)
        for path, file in sorted(self._prepared.source.files.items()):
            lines = [line for _, line in self._code.edits_in(file)]
            if lines or file.old_path or file.status == "deleted" or not file.hunks:
                edits[_group(path)].append(digest(path, *(x.kind + x.text for x in lines)))
        return {group: _short(*digests) for group, digests in edits.items()} | {
            _BASE: _short(change.base.id if change.base else ""),
            _DESCRIPTION: _short(change.description, change.background),
        }


def bars(finding: Finding | None, fail_on: Severity) -> set[Severity]:
    """Where it bars `ACCEPT`: at today's `--fail-on`, and at the next review's likely one."""
    levels: set[Severity] = {fail_on, "CRITICAL"}
    finals = {level: final_status(finding, level) for level in levels} if finding else {}
    return {level for level, f in finals.items() if f.status == "blocking" or f.unresolved}


def _is_words(path: str) -> bool:
    return is_prose(path) and not is_manifest(path)


def _short(*parts: str) -> str:
    return digest(*parts)[:_SHORT]


def _group(path: str) -> str:
    """One of 256, so that a change of any size fits in a pull request's comment."""
    return digest(path)[:2]
