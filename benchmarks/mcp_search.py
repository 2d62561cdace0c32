"""How long a warm MCP server takes over a search, as its client sees it.

python benchmarks/mcp_search.py REPOSITORY
"""

import asyncio
import os
import random
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import mcp
from harness import CODEJURY, cleared, git

SEARCHES = 100


def queries(root: Path) -> list[str]:
    """Half are functions' names, and half the first lines of docstrings. None is asked twice."""
    code = git(root, "grep", "-hE", '^ *(def |""")', "--", "*.py")
    kinds = (re.findall(r"def (\w{6,})", code), re.findall(r'"""(\w[^"\n]{25,})', code))
    rng = random.Random(0)
    return [query for kind in kinds for query in rng.sample(sorted(set(kind)), SEARCHES // 2)]


async def session(root: Path, home: Path, asked: list[str]) -> tuple[list[float], float]:
    """Milliseconds: each search after the first, and the CPU of the server and its children."""
    server = mcp.StdioServerParameters(command=CODEJURY, args=["mcp"], env=cleared(home), cwd=root)
    before, times = sum(os.times()[2:4]), []
    async with mcp.Client(server) as client:
        for query in ("warm up", *asked):
            started = time.perf_counter()
            result = await client.call_tool("search", {"query": query})
            assert not result.is_error, result.content
            times.append((time.perf_counter() - started) * 1000)
    return sorted(times[1:]), (sum(os.times()[2:4]) - before) * 1000


async def main(root: Path, home: Path) -> None:
    git(root, "status")  # or git reads every file of a fresh clone, each time
    await session(root, home, [])  # builds the index
    _, starting = await session(root, home, [])
    times, cpu = await session(root, home, queries(root))
    print(f"mean CPU: {(cpu - starting) / SEARCHES:.0f} ms")
    print(
        f"wall: median {statistics.median(times):.0f} ms, p95 {times[SEARCHES * 95 // 100]:.0f} ms"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(main(Path(sys.argv[1]).resolve(), Path(home)))
