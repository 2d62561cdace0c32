"""How to add an optional part to the very installation that is running."""

import shlex
import sys
from importlib.util import find_spec


def install_command(extra: str) -> str:
    """It names the extra's own packages, so it works however CodeJury itself was installed."""
    from importlib.metadata import requires

    declared = (line.partition(";") for line in requires("codejury") or ())
    wanted = [name.strip() for name, _, marker in declared if extra in marker]
    # `uv tool` makes environments that have no pip.
    pip, uv = [sys.executable, "-m", "pip", "install"], ["uv", "pip", "install", "--python"]
    words = [*pip, *wanted] if find_spec("pip") else [*uv, sys.executable, *wanted]
    if sys.platform == "win32":
        return " ".join(f'"{word}"' if {" ", ">", "<"} & set(word) else word for word in words)
    return shlex.join(words)
