"""How long a warm MCP server takes over a search, as its client sees it.

python benchmarks/mcp_search.py REPOSITORY
"""

import asyncio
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


async def main(root: Path, home: Path) -> None:
    server = mcp.StdioServerParameters(command=CODEJURY, args=["mcp"], env=cleared(home), cwd=root)
    async with mcp.Client(server) as client:

        async def search(query: str) -> float:
            started = time.perf_counter()
            result = await client.call_tool("search", {"query": query})
            assert not result.is_error, result.content
            return (time.perf_counter() - started) * 1000

        cold = await search("warm up")
        times = sorted([await search(query) for query in queries(root)])
    print(f"{len(git(root, 'ls-files').splitlines())} files; first search, indexing: {cold:.0f} ms")
    print(
        f"warm: median {statistics.median(times):.0f} ms, p95 {times[SEARCHES * 95 // 100]:.0f} ms"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        asyncio.run(main(Path(sys.argv[1]).resolve(), Path(home)))
