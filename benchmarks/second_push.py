"""Prompt bytes after a one-line push to a 2,000-line pull request, each run with an empty home.

python benchmarks/second_push.py FOLDER_OF_PYTHON_FILES
"""

import random
import statistics
import sys
import tempfile
from pathlib import Path

from harness import CODEJURY, cleared, git, timed

LINES, PUSHES = 2000, 20


def choose(folder: Path) -> dict[str, str]:
    """Whole files, in order of name, until there are enough lines."""
    files: dict[str, str] = {}
    lines = 0
    for path in sorted(folder.glob("*.py")):
        text = path.read_text()
        if lines < LINES and lines + text.count("\n") <= LINES * 1.05:
            files[path.name] = text
            lines += text.count("\n")
    print(f"{len(files)} files, {lines} lines")
    return files


def main(folder: Path, scratch: Path) -> None:
    from fakes.github import GitHub
    from fakes.provider import Provider

    files, root, host = choose(folder), scratch / "project", GitHub(scratch / "host")
    root.mkdir()
    git(root, "init", "-q", "-b", "main")
    git(root, "commit", "-q", "--allow-empty", "-m", "Start")
    git(root, "switch", "-qc", "topic")
    link = host.link(host.open_pull("topic"))

    def push(provider: Provider) -> int:
        for name, text in files.items():
            (root / name).write_text(text)
        git(root, "add", "--all")
        git(root, "commit", "-qm", "Change")
        host.git("fetch", "-q", str(root), "+refs/heads/*:refs/heads/*")
        provider.requests.clear()
        env = cleared(Path(tempfile.mkdtemp(dir=scratch)), **host.env, **provider.env())
        timed([CODEJURY, "review", "--pr", link, "--post", "--no-prove"], root, env)
        return sum(request.size for request in provider.requests)

    places = [
        (name, number)
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"))
        if line.strip() and not line.endswith("\\")
    ]
    with Provider() as provider:
        first, shares = push(provider), []
        for name, number in random.Random(0).sample(places, PUSHES):
            lines = files[name].split("\n")
            lines[number] += "  # edited"
            files[name] = "\n".join(lines)
            shares.append(push(provider) / first)
    print(
        f"first review: {first:,} bytes; state and summary: {len(host.said[0].body):,} characters"
    )
    print(f"a one-line push: median {statistics.median(shares):.1%}, worst {max(shares):.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
