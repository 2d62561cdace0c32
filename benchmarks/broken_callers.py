"""False alarms of the broken-caller check, on the diffs between a package's releases.

    python benchmarks/broken_callers.py FOLDER

FOLDER holds archives from PyPI or npm, named NAME-VERSION.tar.gz. Each is compared with the version
before it; nothing in them is built or run. Prints every finding, then a table.
"""

import argparse
import asyncio
import tempfile
from pathlib import Path

from harness import commit_archive, git
from quiet_checks import releases

from codejury.domain.change import Repository
from codejury.knowledge.code_graph.graph import Graph
from codejury.knowledge.indexing.parsed import open_parsed
from codejury.review.checks.alterations import find_alterations
from codejury.review.checks.callers import broken_callers
from codejury.workspace.changes import between


async def measure(name: str, archives: dict[str, Path], scratch: Path) -> str:
    repository = Repository(name, scratch / "repository")
    repository.root.mkdir()
    git(repository.root, "init")
    (first, oldest), *later = archives.items()
    commit_archive(repository.root, oldest)
    removed = reshaped = alarms = 0
    for version, archive in later:
        commit_archive(repository.root, archive)
        async with (
            between(repository, "HEAD~", "HEAD") as change,
            open_parsed(scratch, repository, change.head) as library,
        ):
            altered = await find_alterations(change, library)
            findings = await broken_callers(change, Graph(library), library)
        removed += len(altered.removed)
        reshaped += len(altered.reshaped)
        alarms += len(findings)
        for found in findings:
            place = f"{name} {version} {found.path}:{found.line}"
            print(f"{found.severity} {place} {found.quote[:80]} | {found.body}", flush=True)
    span = f"{first} to {list(archives)[-1]}"
    return f"| {name} | {span} | {len(later)} | {removed} | {reshaped} | {alarms} |"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    rows = ["| Package | Releases | Diffs | Names removed | Signatures changed | Findings |"]
    rows.append("| --- " * 6 + "|")
    for name, archives in releases(parser.parse_args().folder).items():
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(await measure(name, archives, Path(scratch)))
    print("\n".join(rows))


if __name__ == "__main__":
    asyncio.run(main())
