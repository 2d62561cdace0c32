"""CPU time of the index against universal-ctags, on a git repository that you name.

    python benchmarks/index_speed.py PATH [--copies 10] [--repeats 3]

The repository is cloned first. Each figure is a whole process with its children, and the least of
its repeats. `--copies` repeats every file under new folders with a changed first line.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import git

ISSUE = """Filtering by a subquery raises an error when the outer query is annotated
`Book.objects.annotate(n=Count("authors")).filter(pk__in=other.values("pk"))` fails since the last
release with `TypeError: Cannot filter a query once a slice has been taken`. The same queryset works
without the annotation, and the generated SQL has a GROUP BY clause that names the wrong columns.
"""


def measure(argv: list[str], root: Path, home: Path) -> tuple[float, float]:
    """CPU seconds, and the peak MiB of the largest process."""
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "GRAPH_INDEX_MODE": "fast"}
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(argv, cwd=root, env=env, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{' '.join(argv[:5])} failed with {child.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def clone(source: Path, root: Path, copies: int) -> Path:
    """Returns the largest Python file, to be edited."""
    git(root.parent, "clone", "-q", str(source.resolve()), root.name)
    files = [p for p in root.rglob("*") if p.is_file() and ".git" not in p.parts]
    for copy in range(1, copies):
        for file in files:
            target = root / f"copy{copy}" / file.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(b" " * copy + b"\n" + file.read_bytes())
    for step in ("add -A -f", "commit -q --allow-empty -m copies", "remote remove origin"):
        git(root, *step.split())
    code = (p for p in files if p.suffix == ".py" and "test" not in str(p.relative_to(root)))
    return max(code, key=lambda path: path.stat().st_size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    kb = [sys.executable, "-m", "codejury", "kb"]
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        root, home = Path(scratch, "repository"), Path(scratch, "home")
        edited = clone(options.repository, root, options.copies)
        for repeat in range(options.repeats):
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
            git(root, "status")
            ctags = ["ctags", "-R", "-f", f"{scratch}/tags", "."]
            results["ctags -R"].append(measure(ctags, root, home))
            results["cold index"].append(measure([*kb, "index"], root, home))
            edited.write_bytes(edited.read_bytes() + b"\nEDIT = %d\n" % repeat)
            results["refresh after one edit"].append(measure([*kb, "index"], root, home))
            results["search for an issue"].append(measure([*kb, "search", ISSUE], root, home))
            results["search for a name"].append(measure([*kb, "search", "bulk_create"], root, home))
    yardstick = min(results["ctags -R"])[0]
    print("| Step | CPU s | x ctags | Peak MiB |\n| --- | --- | --- | --- |")
    for step, runs in results.items():
        seconds, memory = min(runs)
        print(f"| {step} | {seconds:.2f} | {seconds / yardstick:.2f} | {memory:.0f} |")


if __name__ == "__main__":
    main()
