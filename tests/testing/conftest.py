import asyncio
import os
from pathlib import Path

import pytest

from codejury.settings.schema import Settings, gate
from codejury.testing.compare import compare
from codejury.testing.environment import open_test_environment
from codejury.workspace.changes import Selection, open_change

from support import require, unavailable


@pytest.fixture
def judge(repo):
    """Commit `base`, leave `change` in the working tree, and put it through the gate."""
    require("bwrap")

    def run(
        base=None,
        change=None,
        *,
        using=compare,
        environment=None,
        foreign=False,
        base_ref=None,
        **tests,
    ):
        options = {name: tests.pop(name) for name in ("db", "wait") if name in tests}
        if base:
            repo.commit({".gitignore": ".venv\nnode_modules\n", **base})
        repo.write(change or {})

        async def main():
            async with open_change(repo.root, Selection(base=base_ref)) as opened:
                settings = Settings(tests=gate.Tests(**tests))
                bench = await open_test_environment(
                    settings,
                    os.environ,
                    opened.repository,
                    environment=environment,
                    foreign=foreign,
                )
                return await using(opened, bench, **options)

        return asyncio.run(main())

    return run


@pytest.fixture
def node_modules(repo):
    """Real vitest, jest, tsc and eslint, as if the project had installed them."""
    require("node")
    installed = os.environ.get("CODEJURY_TEST_NODE_MODULES") or unavailable("no JavaScript tools")
    (repo.root / "node_modules").mkdir()
    for entry in Path(installed).iterdir():
        (repo.root / "node_modules" / entry.name).symlink_to(entry)
    return repo.root / "node_modules"
