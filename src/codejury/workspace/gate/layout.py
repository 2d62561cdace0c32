"""What a path says about a file: its language, and whether it is a test or a manifest."""

import posixpath
from collections.abc import Iterator
from typing import Literal

Language = Literal["python", "node", "go", "rust"]

SUFFIXES: dict[str, Language] = {
    **dict.fromkeys((".py", ".pyi"), "python"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), "node"),
    ".go": "go",
    ".rs": "rust",
}
MANIFESTS: dict[str, Language] = {
    **dict.fromkeys(("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"), "python"),
    **dict.fromkeys(("pytest.ini", "tox.ini"), "python"),
    "package.json": "node",
    "go.mod": "go",
    "Cargo.toml": "rust",
}
LOCK_FILES: dict[str, Language] = {
    **dict.fromkeys(("uv.lock", "poetry.lock"), "python"),
    **dict.fromkeys(("package-lock.json", "npm-shrinkwrap.json", "yarn.lock"), "node"),
    **dict.fromkeys(("pnpm-lock.yaml", "pnpm-workspace.yaml"), "node"),
    **dict.fromkeys(("go.sum", "go.work"), "go"),
    "Cargo.lock": "rust",
}
TEST_FOLDERS = frozenset({"test", "tests", "__tests__", "testdata", "fixtures", "__fixtures__"})
FOREIGN_FOLDERS = frozenset({"node_modules", "site-packages", "vendor"})


def language_of(path: str) -> Language | None:
    return SUFFIXES.get(posixpath.splitext(path)[1])


def is_test_file(path: str) -> bool:
    """Whether a runner would take tests from it, by the usual names."""
    *folders, name = path.split("/")
    stem, suffix = posixpath.splitext(name)
    match SUFFIXES.get(suffix):
        case "python":
            named = stem.startswith("test_") or stem.endswith(("_test", "_tests"))
            return named or stem in ("test", "tests") or (stem[:4] == "test" and "tests" in folders)
        case "node":
            named = stem == "test" or stem.endswith((".test", ".spec", "_test", "-test"))
            return (
                named or stem.startswith("test-") or not {"test", "__tests__"}.isdisjoint(folders)
            )
        case "go":
            return stem.endswith("_test")
        case "rust":
            return folders[-1:] == ["tests"]
    return False


def supports_tests(path: str) -> bool:
    """Whether it is a test, or lies among them."""
    return is_test_file(path) or not TEST_FOLDERS.isdisjoint(path.split("/")[:-1])


def is_manifest(path: str) -> bool:
    """Whether it decides what an installer fetches or runs."""
    folder, name = posixpath.split(path)
    if name.endswith(".txt") and "requirements" in name + posixpath.basename(folder):
        return True
    installers = (".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "uv.toml", "poetry.toml")
    return name in (*MANIFESTS, *LOCK_FILES, *installers) and name not in ("pytest.ini", "tox.ini")


def within(path: str, folder: str) -> bool:
    """The root folder is the empty string."""
    return not folder or path == folder or path.startswith(folder + "/")


def upwards(folder: str) -> Iterator[str]:
    """A folder, then each one above it."""
    while folder:
        yield folder
        folder = posixpath.dirname(folder)
    yield ""


def relative(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")
