"""The decisions that steps of a review can make about a finding, and the limits on them."""

from codejury.domain.findings import SEVERITIES, Decision, Finding, Severity, at_least
from codejury.settings.schema.review import Discussion

_DUPLICATE = "a duplicate of "


def is_serious(finding: Finding, fail_on: Severity) -> bool:
    return at_least(finding.severity, fail_on) or at_least(finding.severity, "CRITICAL")


def is_suspicion(finding: Finding, fail_on: Severity) -> bool:
    """A model's serious finding that the prover has yet to settle."""
    return _is_unsettled(finding) and is_serious(finding, fail_on)


def is_worth_an_experiment(finding: Finding, fail_on: Severity) -> bool:
    """A warning that a script could show is too: it may prove graver than its juror thought."""
    testable = finding.testable and at_least(finding.severity, "WARNING")
    return _is_unsettled(finding) and (testable or is_serious(finding, fail_on))


def _is_unsettled(finding: Finding) -> bool:
    return finding.source == "model" and not (finding.dismissed or finding.proved or finding.ruling)


def doubt_unchecked(finding: Finding, min_confidence: float, fail_on: Severity) -> Finding:
    """A juror's guess that nobody confirmed neither blocks nor disappears."""
    confirmed = any(remark.position in ("agree", "uphold") for remark in finding.remarks)
    if is_suspicion(finding, fail_on) and finding.confidence < min_confidence and not confirmed:
        why = f"its confidence is only {finding.confidence:g}, and it was not checked"
        return escalate(finding, why) if at_least(finding.severity, fail_on) else finding
    return finding


def screen_for_checking(finding: Finding, min_confidence: float, fail_on: Severity) -> Finding:
    """As `screen`, but a serious finding goes on to be checked whatever its confidence."""
    return screen(finding, 0 if is_serious(finding, fail_on) else min_confidence, fail_on)


def screen(finding: Finding, min_confidence: float, fail_on: Severity) -> Finding:
    """Dismiss a model's finding that is not confident, or that quotes no real code."""
    if finding.confidence < min_confidence:
        why = f"its confidence of {finding.confidence:g} is below {min_confidence:g}"
        return finding.decided(Decision("dismiss", why))
    if not finding.grounded and not finding.dismissed:
        why = "the code that it quotes is not in that file"
        serious = at_least(finding.severity, fail_on)
        return finding.decided(Decision("unverified" if serious else "dismiss", why))
    return finding


def has_enough_reporters(finding: Finding, discussion: Discussion) -> bool:
    """By the threshold of its severity, or of a milder one."""
    needs = (discussion.threshold(s) for s in SEVERITIES if at_least(finding.severity, s))
    return any(need and len(finding.reported_by) >= need for need in needs)


def uphold(finding: Finding, why: str) -> Finding:
    return finding.decided(Decision("uphold", why))


def escalate(finding: Finding, why: str) -> Finding:
    return finding.decided(Decision("escalate", why))


def fold_into(copy: Finding, original: str) -> Finding:
    """It stays out of sight only for as long as the original stands."""
    return copy.decided(Decision("dismiss", _DUPLICATE + original))


def original_of(finding: Finding) -> str | None:
    why = finding.latest_decision.why
    folded = finding.dismissed and why.startswith(_DUPLICATE)
    return why.removeprefix(_DUPLICATE) if folded else None


def dismiss(finding: Finding, why: str) -> Finding:
    """Models may argue against a finding, but a proved, unsettled or very severe one stays."""
    if finding.proved:
        return escalate(finding, f"proved by a test, although {why}")
    if finding.ruling and finding.ruling.decision == "escalate":
        return escalate(finding, f"the prover could not settle it, although {why}")
    if finding.severity == "HARSHLY_CRITICAL":
        return escalate(finding, f"too severe to dismiss without a person, although {why}")
    return finding.decided(Decision("dismiss", why))
