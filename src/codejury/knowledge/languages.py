"""Which grammar reads which file. Grammars and queries load on first use."""

import functools
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tree_sitter

_SUFFIXES = {
    "python": "py pyi",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "c": "c",
    "cpp": "h cc cpp cxx hh hpp hxx",
    "c_sharp": "cs",
    "ruby": "rb",
    "php": "php",
}
_LANGUAGES = {suffix: name for name, known in _SUFFIXES.items() for suffix in known.split()}
_LOADERS = {
    "typescript": ("tree_sitter_typescript", "language_typescript"),
    "tsx": ("tree_sitter_typescript", "language_tsx"),
    "php": ("tree_sitter_php", "language_php"),
}
_QUERIES = {
    "javascript": ("ecmascript", "javascript", "jsx"),
    "typescript": ("ecmascript", "typescript"),
    "tsx": ("ecmascript", "typescript", "jsx"),
    "cpp": ("c", "cpp"),
}
OPTIONAL = ("c", "cpp", "c_sharp", "ruby", "php")  # the [grammars] extra


def language_of(path: str) -> str | None:
    _, dot, suffix = path.rpartition(".")
    return _LANGUAGES.get(suffix.lower()) if dot else None


@functools.lru_cache(maxsize=100_000)
def family_of(path: str) -> str | None:
    """Languages of one family import each other."""
    language = language_of(path)
    return "javascript" if language in ("typescript", "tsx") else language


@functools.cache
def is_installed(language: str) -> bool:
    return language not in OPTIONAL or bool(importlib.util.find_spec(f"tree_sitter_{language}"))


def parse(path: str, content: bytes) -> "tree_sitter.Tree | None":
    """None for a language without an installed grammar."""
    language = language_of(path)
    if not language or not is_installed(language):
        return None
    import tree_sitter

    return tree_sitter.Parser(_grammar(language)).parse(content)


def captures(language: str, tree: "tree_sitter.Tree") -> "dict[str, list[tree_sitter.Node]]":
    """The nodes that the language's files in `queries/` pick out, by capture name."""
    import tree_sitter

    return tree_sitter.QueryCursor(_query(language)).captures(tree.root_node)


def text_of(node: "tree_sitter.Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


@functools.cache
def _grammar(language: str) -> "tree_sitter.Language":
    import tree_sitter

    module, loader = _LOADERS.get(language, (f"tree_sitter_{language}", "language"))
    return tree_sitter.Language(getattr(importlib.import_module(module), loader)())


@functools.cache
def _query(language: str) -> "tree_sitter.Query":
    import tree_sitter

    folder = Path(__file__).with_name("queries")
    names = _QUERIES.get(language, (language,))
    parts = [(folder / f"{name}.scm").read_text("utf-8") for name in names]
    return tree_sitter.Query(_grammar(language), "\n".join(parts))
