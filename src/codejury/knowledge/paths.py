"""What a path says about a file."""

import functools
import re
from typing import Literal

from codejury.domain.masking import is_secret_file
from codejury.knowledge.languages import language_of

Role = Literal["code", "test", "doc", "aside", "other"]

_BINARY = """png jpg jpeg gif ico bmp webp tif tiff pdf zip gz bz2 xz zst tar tgz 7z jar whl so dll
dylib exe bin class pyc wasm mo woff woff2 ttf otf eot mp3 mp4 mov wav ogg npy npz pkl onnx pt
safetensors parquet sqlite sqlite3 db"""
_BINARY_SUFFIXES = frozenset(_BINARY.split())
_BULK = (
    *(".po", ".pot", ".svg", ".eps", ".graffle", ".drawio", ".map", ".snap", ".min.js", ".min.css"),
    *(".lock", "-lock.json", "-lock.yaml", "go.sum"),
)
# A `vendor` folder elsewhere may be the project's own code about vendors.
_INSTALLED = (
    r"(^|/)node_modules/|^vendor/[^/]+/.+\.(go|php|rb)$|(^|/)(static|assets|public)/(.+/)?vendor/"
)
_TESTS = frozenset(("test", "tests", "__tests__", "spec", "specs", "testdata", "e2e"))
_TEST_ENDINGS = ("_test", "_tests", "_spec", ".test", ".spec", "Test", "Tests")
_ASIDE = frozenset(
    (
        *("example", "examples", "samples", "tutorials", "benchmarks", "benches", "asv_bench"),
        *("vendor", "vendored", "_vendor", "third_party", "extern", "externals", "node_modules"),
        *("dist", "doc", "docs"),
    )
)


def is_readable(path: str) -> bool:
    return path.rpartition(".")[2].lower() not in _BINARY_SUFFIXES and not is_secret_file(path)


def is_bulk(path: str) -> bool:
    """Generated, translated or third-party text: grep finds it, but it would swamp the index."""
    if "vendor" in path or "node_modules" in path:
        return re.search(_INSTALLED, path) is not None or path.endswith(_BULK)
    return path.endswith(_BULK)


def stem_of(path: str) -> str:
    """The name by which others import a file."""
    folder, _, name = path.rpartition("/")
    stem = name.partition(".")[0] or name
    return folder.rpartition("/")[2] if stem in ("__init__", "index", "mod") else stem


@functools.lru_cache(maxsize=100_000)
def role_of(path: str) -> Role:
    *folders, name = path.split("/")
    stem, _, suffix = name.rpartition(".")
    if stem.startswith("test_") or stem.endswith(_TEST_ENDINGS) or stem in ("tests", "conftest"):
        return "test"
    # A package's own `test` folder, as in `django/test`, ships helpers and holds no tests.
    shipped = suffix == "py" and "test" in folders[1:]
    if _TESTS.intersection(folders) - ({"test"} if shipped else set()):
        return "test"
    if suffix in ("md", "rst", "txt", "adoc", "mdx"):
        return "doc"
    if language_of(path) is None:
        return "other"
    # Java's folders spell out a package, as in `com/example`.
    return "aside" if _ASIDE.intersection(folders[:1] if suffix == "java" else folders) else "code"
