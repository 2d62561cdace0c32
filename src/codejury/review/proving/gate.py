"""Findings from running the project's own tests and linters."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby

from msgspec import structs

from codejury.domain.change import Change, Line, Tree, split_lines
from codejury.domain.events import Stage
from codejury.domain.findings import Finding, Proof, finding_id
from codejury.domain.masking import Masker
from codejury.domain.report import SuiteReport
from codejury.review.proving.blame import ChangedLines, blame, changed_names, edits_of
from codejury.review.proving.callers import find_callers
from codejury.review.proving.evidence import GateResult
from codejury.review.run import RunContext
from codejury.testing.ci_results import compare_results
from codejury.testing.compare import Comparison, Regression, compare, find_suites, untested
from codejury.testing.environment import TestEnvironment, open_test_environment
from codejury.testing.linters import Diagnostic, LintTarget, find_checks, lint
from codejury.testing.packages import Packages
from codejury.testing.printed import output_masker
from codejury.testing.results import WHOLE, cause
from codejury.testing.suites import Affected
from codejury.testing.summary import listed, quotes_output
from codejury.workspace.trust import private_files

SEAT = "tests"
FEW_FILES = 40  # of tests; they leave time for linters beside them
MAX_NAMED = 12
MAX_TRACED = 10  # tests of one file; the rest are taken to share the last one's cause
MAX_DIAGNOSTICS = 50  # of one linter
NO_SANDBOX = "there is no sandbox, so nothing was run; `codejury doctor` says how to get one"
_NOT_RUN = "The project's tests and linters were not run"
_WAIVED = "The project's tests ran without a sandbox, as tests.unsandboxed allows."
_TOO_SLOW = "it had not finished when tests.wait ran out"


async def test_environment_for(change: Change, context: RunContext) -> TestEnvironment | None:
    return await open_test_environment(
        context.settings,
        context.env,
        change.repository,
        foreign=change.foreign,
        environment=context.installed,
    )


async def run_gate(
    change: Change,
    context: RunContext,
    first: Sequence[str] = (),
    marked: Callable[[Sequence[Finding]], Sequence[Finding]] = list,
) -> GateResult:
    """`first` are test files known to reach the change. `marked` applies people's dismissals."""
    if not (change.files and change.base and (head := change.head)):
        return GateResult()
    settings, masker = context.settings, context.models.masker
    packages, affected = found = await find_suites(change, change.head, settings.tests)
    given = await _given(change, context)
    runs_code = settings.review.prove
    checks = await find_checks(change, packages) if settings.tests.linters and runs_code else []
    needed = bool(checks or (affected.suites and not given))
    test_env = await test_environment_for(change, context) if needed else None
    edits = await edits_of(change) if test_env or given else []

    async def stands(early: Comparison) -> bool:
        findings = await _regressions(early.regressions, edits, head, masker, masker)
        return not all(finding.dismissed for finding in marked(findings))

    began, turn = time.monotonic(), asyncio.Event()
    # In a large project, a type checker would take cores from the tests that must finish.
    if all(len(suite.tests) <= FEW_FILES for suite in affected.suites):
        turn.set()
    linting = asyncio.create_task(_lint(change, test_env, packages, checks, turn))
    try:
        if given or not (test_env and affected.suites):
            comparison = given or _not_run(affected)
        else:
            comparison = await compare(
                change,
                test_env,
                db=context.db if settings.review.cache else None,
                first=first,
                hints=changed_names(edits),
                callers=await find_callers(edits, affected.suites, change.head),
                wait=settings.tests.wait,
                found=found,
                on_covered=lambda early: None if early.crowded else turn.set(),
                stands=stands,
                emit=context.emit,
            )
            context.emit(Stage(SEAT, "done", comparison.signal.replace("_", " ")))
        turn.set()
        # Where tests were left out to save time, so is a linter that is slower still.
        left = max(began + settings.tests.wait - time.monotonic(), 0)
        patience = 0 if comparison.cut else left if comparison.regressions else None
        await asyncio.wait([linting], timeout=patience)
    finally:
        linting.cancel()
        await asyncio.wait([linting])
    results = linting.result()
    suites = (*comparison.suites, *(report for report, _ in results))
    printed = masker
    # Searching the whole tree for secrets is worth it only if something that ran is quoted.
    if (test_env or given) and (comparison.doubts or any(map(quotes_output, suites))):
        hidden = await private_files(change, context.trusted)
        ignored = test_env.generated.values() if test_env else ()
        printed = await output_masker(
            masker, change.head, change.base, hidden=hidden, untracked=True, ignored=ignored
        )
    findings = await _regressions(comparison.regressions, edits, change.head, masker, printed)
    for _, diagnostics in results:
        findings += await _complaints(diagnostics[:MAX_DIAGNOSTICS], change.head, masker, printed)
    notes = [] if test_env or not needed else [f"{_NOT_RUN}: {NO_SANDBOX}."]
    notes += [_WAIVED] if test_env and not (test_env.sandbox.confines or given) else []
    return GateResult(
        findings=tuple(findings),
        suites=tuple(structs.replace(suite, detail=printed.mask(suite.detail)) for suite in suites),
        notes=tuple(notes),
        doubts=tuple(map(printed.mask, (*comparison.doubts, *comparison.gaps))),
        passed=comparison.passed,
    )


async def _given(change: Change, context: RunContext) -> Comparison | None:
    tests = context.settings.tests
    head, base = ([x] if x and isinstance(x, str) else x for x in (tests.junit, tests.junit_base))
    return await compare_results(change, head, base) if head else None


def _not_run(affected: Affected) -> Comparison:
    unrun = (
        SuiteReport(name=suite.name, signal="no_signal", detail=NO_SANDBOX, ran=0)
        for suite in affected.suites
    )
    gaps = (
        f"The configured suite {s.name} could not run." for s in affected.suites if s.configured
    )
    return Comparison((*unrun, *untested(affected)), gaps=tuple(gaps))


async def _lint(
    change: Change,
    test_env: TestEnvironment | None,
    packages: Packages,
    checks: list[LintTarget],
    turn: asyncio.Event,
) -> list[tuple[SuiteReport, list[Diagnostic]]]:
    """Those that load the whole project await their `turn`. If cancelled, it gives what it has."""
    if not (test_env and test_env.sandbox.confines):  # the waiver is for the tests alone
        return []
    slots, results = asyncio.Semaphore(2), {}

    async def linted(place: int, check: LintTarget) -> None:
        if not check.linter.standalone:
            await turn.wait()
        async with slots:
            results[place] = await lint(change, test_env, packages, check)

    tasks = [asyncio.create_task(linted(*each)) for each in enumerate(checks)]
    try:
        await asyncio.gather(*tasks)
    except asyncio.CancelledError:
        await asyncio.wait(tasks)
    late = (SuiteReport(name=c.name, signal="no_signal", detail=_TOO_SLOW) for c in checks)
    found = (results.get(place, (report, [])) for place, report in enumerate(late))
    return list(filter(None, found))


async def _regressions(
    regressions: Sequence[Regression],
    edits: list[ChangedLines],
    head: Tree,
    masker: Masker,
    printed: Masker,
) -> list[Finding]:
    """One finding for each place, however many tests it breaks."""
    if not regressions:
        return []
    sources = await head.read({regression.test.file for regression in regressions})
    places: dict[tuple[str, tuple[int, Line] | None], list[Regression]] = defaultdict(list)
    for name, group in groupby(sorted(regressions, key=lambda r: r.test), lambda r: r.test.file):
        place: tuple[str, tuple[int, Line] | None] = (name, None)
        for index, regression in enumerate(group):
            if edits and index < MAX_TRACED:
                place = blame(regression, edits, sources)
            places[place].append(
                structs.replace(regression, output=printed.mask(regression.output))
            )
    contents = await head.read(path for path, _ in places)
    return [
        _regression(broken, path, row, contents.get(path, b""), masker, printed)
        for (path, row), broken in places.items()
    ]


def _regression(
    broken: list[Regression],
    path: str,
    row: tuple[int, Line] | None,
    content: bytes,
    masker: Masker,
    printed: Masker,
) -> Finding:
    broken = sorted(broken, key=lambda regression: (not regression.test.name, regression.test))
    chief, tests = broken[0], [regression.test for regression in broken]
    if chief.stopped:
        title = f"The change stops {chief.test} from running"
    elif chief.test == WHOLE:
        title = f"The change stops {chief.suite.name} from running"
    elif not chief.test.name:
        title = f"The change keeps {chief.test} from loading"
    else:
        title = (
            f"The new test {chief.test} fails" if chief.added else f"The change breaks {chief.test}"
        )
    base = "is new" if chief.added else "never fails on the base"
    body = f"{cause(chief.output)}\n\nIt fails in every run on the change, and {base}."
    if chief.stopped:
        body = f"{cause(chief.output)}\n\nIt passes on the base, and the change does not edit it."
    elif chief.once:
        base = "is new" if chief.added else "passes in those of the base"
        body = f"{cause(chief.output)}\n\nIt fails in CI's results for the change, and {base}."
    if tests[1:]:
        body += f" Also broken: {listed(tests[1:], MAX_NAMED)}."
    lines = _masked_lines(content, masker)
    line = row and min(row[0], max(len(lines), 1))
    removed = bool(row and row[1].kind == "-")
    quote = "" if not row else masker.mask(row[1].text) if removed else lines[row[0] - 1]
    title = printed.mask(title)[:300]
    return Finding(
        id=finding_id(path, quote, 0, title),
        path=path,
        line=line,
        end_line=line,
        quote=quote,
        code=(quote,) if row else (),
        removed=removed,
        title=title,
        body=printed.mask(body),
        severity="CRITICAL",
        reported_by=(SEAT,),
        source="check",
        proof=Proof("proved", printed.mask(str(chief.test)), chief.output),
    )


async def _complaints(
    diagnostics: list[Diagnostic], head: Tree, masker: Masker, printed: Masker
) -> list[Finding]:
    contents = await head.read({diagnostic.path for diagnostic in diagnostics})
    files = {path: _masked_lines(content, masker) for path, content in contents.items()}
    seen: Counter[tuple[str, ...]] = Counter()
    findings = []
    for said in sorted(diagnostics, key=lambda d: (d.path, d.line)):
        code = tuple(files[said.path][said.line - 1 : said.line])
        quote, title = "".join(code), printed.mask(f"{said.code}: {said.message}")
        findings.append(
            Finding(
                id=finding_id(said.path, quote, seen[said.path, quote, title], title),
                path=said.path,
                line=said.line,
                end_line=said.line,
                quote=quote,
                code=code,
                title=title,
                body=f"{said.linter} reports this on the change, and not on the base.",
                reported_by=(said.linter,),
                source="check",
            )
        )
        seen[said.path, quote, title] += 1
    return findings


def _masked_lines(content: bytes, masker: Masker) -> list[str]:
    return masker.mask("\n".join(split_lines(content))).split("\n")
