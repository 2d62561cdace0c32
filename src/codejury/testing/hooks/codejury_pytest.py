"""A pytest plugin (pytest 7 and later) that selects, orders and reports tests."""

from __future__ import annotations

import collections
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

SCRATCH = Path(__file__).parents[1]
# Within a smaller file the order is kept, since its tests may build on each other.
LARGE_FILE = 50
SELECTION = json.loads((SCRATCH / "selection.json").read_bytes())


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(
    early_config: Any, parser: Any, args: list[str]
) -> Iterator[None]:
    """Drop the project's options whose plugins, such as coverage, are not installed.

    One that the change adds may be a typo, and so is left for pytest to refuse.
    """
    yield
    addopts = early_config.getini("addopts")
    for flag in parser.parse_known_and_unknown_args(args)[1]:
        if flag.startswith("-") and flag in addopts and flag in args:
            if flag.partition("=")[0] in SELECTION["new_options"]:
                continue
            at = args.index(flag)
            del args[at]
            value = args[at] if at < len(args) else "-"
            if "=" not in flag and not value.startswith("-") and value in addopts:
                del args[at]


@pytest.hookimpl(trylast=True)
def pytest_configure(config: Any) -> None:
    config.option.maxfail = 0
    config.option.cov_fail_under = 0  # a part of the suite would never reach it
    coverage = config.pluginmanager.get_plugin("_cov")
    if coverage:
        coverage.options.cov_fail_under = 0
    config.pluginmanager.register(Plugin(config))


class Plugin:
    def __init__(self, config: Any) -> None:
        selection = SELECTION
        self.root = config.rootpath
        self.files = set(map(Path, selection["files"]))
        self.folders = {folder for file in self.files for folder in file.parents}
        self.tests = {(Path(file), name) for file, name in selection["tests"]}
        self.skip = {(Path(file), name) for file, name in selection["skip"]}
        self.first = {Path(file): rank for rank, file in enumerate(selection["first"])}
        self.hints = [_plain(hint) for hint in selection["hints"]]
        # Under xdist the workers select, and the controller reports.
        sink = os.devnull if hasattr(config, "workerinput") else SCRATCH / "results.jsonl"
        self.results = open(sink, "ab", buffering=0)  # noqa: SIM115
        self.encode = json.JSONEncoder(ensure_ascii=False).encode  # a test may patch the module
        self.outcomes: dict[str, tuple[str, str]] = {}
        self.seconds: dict[str, float] = collections.defaultdict(float)

    def identify(self, node: str) -> tuple[Path, str]:
        file, _, name = node.partition("::")
        return Path(os.path.normpath(self.root / file)), name

    def write(self, node: str, outcome: str, output: str = "", part: str = "") -> None:
        file, name = self.identify(node)
        event = {"file": str(file), "name": name, "outcome": outcome, "output": output[-8000:]}
        line = self.encode({**event, "seconds": self.seconds[node], "part": part[:1000]})
        self.results.write(line.encode(errors="replace") + b"\n")

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if (collection_path, "") in self.skip:
            return True
        wanted = collection_path in self.folders or collection_path.name == "__init__.py"
        return None if wanted or self.chosen(collection_path) else True

    def chosen(self, file: Path) -> bool:
        return not self.files or file in self.files or not self.files.isdisjoint(file.parents)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
        collected = list(items)
        yield
        ids = {item: self.identify(item.nodeid) for item in (*collected, *items)}
        # A test whose parameters differ from run to run is found by its function.
        lost = {(file, _function(name)) for file, name in self.tests - set(ids.values())}
        narrowed = {file for file, _ in self.tests}  # one named alone is only loaded
        sizes = collections.Counter(file for file, _ in ids.values())

        def wanted(item: Any) -> bool:
            file, name = test = ids[item]
            named = test in self.tests or file not in narrowed or (file, _function(name)) in lost
            return named and self.chosen(file) and self.skip.isdisjoint([test, (file, "")])

        def rank(item: Any) -> tuple[bool, int]:
            file, name = ids[item]
            owner = _plain(name.partition("[")[0].partition("::")[0])
            late = sizes[file] > LARGE_FILE and not any(hint in owner for hint in self.hints)
            return file not in self.first or late, self.first.get(file, len(self.first))

        for item in filter(wanted, set(collected).difference(items)):
            self.write(item.nodeid, "skipped", "The project's settings deselect it.")
        items[:] = sorted(filter(wanted, items), key=rank)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Iterator[None]:
        """Importing a file can hang or crash too."""
        is_file = isinstance(collector, pytest.File)
        if is_file:
            self.write(collector.nodeid, "started")
        yield
        if is_file:
            self.write(collector.nodeid, "passed")

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.write(report.nodeid.partition("::")[0], "failed", report.longreprtext)
        elif report.skipped and "::" not in report.nodeid:
            self.write(report.nodeid, "skipped", report.longreprtext)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.write(nodeid, "started")

    def pytest_runtest_logreport(self, report: Any) -> None:
        node = report.nodeid
        self.seconds[node] += report.duration
        if report.failed:
            subtest = report.head_line if hasattr(report, "context") else ""
            self.write(node, "failed", report.longreprtext, subtest or "")
        elif report.when == "teardown":
            self.write(node, *self.outcomes.pop(node, ("skipped", "")))
        elif report.skipped:
            self.outcomes[node] = ("skipped", report.longreprtext)
        elif report.when == "call" and report.passed:
            self.outcomes[node] = ("passed", "")

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if exitstatus in (0, 1, 5):  # all passed, some failed, none found
            self.write("", "done")

    def pytest_unconfigure(self) -> None:
        self.results.close()


def _function(name: str) -> str:
    return name.partition("[")[0]


def _plain(name: str) -> str:
    return name.lower().replace("_", "")
