"""Small edits to source files, by which we test what an experiment really depends on."""

import posixpath
import re
from collections.abc import Iterable

_COMMENTS = {
    "# {}": "py pyi rb rake sh bash zsh pl pm r ex exs jl yaml yml toml tf cmake mk",
    "// {}": "js jsx mjs cjs ts tsx mts cts go rs java kt kts scala groovy cs swift dart zig php",
    "/* {} */": "c h cc cpp cxx hpp hh m css",
    "-- {}": "lua sql hs",
}
_STOPS = {
    '__import__("os")._exit(97)': "py",
    "process.exit(97);": "js jsx mjs cjs",
    "(globalThis as any).process.exit(97);": "ts tsx mts cts",
    'if true { panic("reached") }': "go",
    "if true { std::process::exit(97); }": "rs",
    "Runtime.getRuntime().halt(97);": "java kt scala groovy",
    "System.Environment.Exit(97);": "cs",
    "__builtin_trap();": "c h cc cpp cxx hpp hh m",
    "exit!(97)": "rb rake",
    "exit(97);": "php pl pm",
    "exit 97": "sh bash zsh",
    "os.exit(97)": "lua",
}
# What would end a comment, or mean something inside one.
_ACTIVE = re.compile(r"/\*|\*/|\?>|\\u|\\$|@ts-|@jsx|-environment|\+build|coding[:=]|type:")


def _entry(table: dict[str, str], path: str) -> str | None:
    suffix = posixpath.splitext(path)[1][1:].lower()
    return next((text for text, suffixes in table.items() if suffix in suffixes.split()), None)


def with_comments(path: str, content: bytes, lines: Iterable[str]) -> bytes | None:
    """The same program in other text: `lines` follow it as comments. None if we know no way."""
    form = _entry(_COMMENTS, path)
    if not form or b"\0" in content or re.search(rb"\?>\s*\Z|(?m:^__(?:END|DATA)__)", content):
        return None
    inert = (line for line in lines if line.replace("\t", " ").isprintable())
    kept = [line for line in inert if not _ACTIVE.search(line)]
    added = "".join(form.format(line) + "\n" for line in [".", *kept])
    return content + b"\n" + added.encode(errors="ignore" if content.isascii() else "replace")


def placeholder(path: str) -> bytes | None:
    """A file for this path that does nothing. None if its mere presence could matter."""
    name = posixpath.basename(path)
    if re.match(r"__init__\.|index\.|mod\.rs|build\.|main\.|module-info|.*\.?config\.|\.", name):
        return None
    if name.endswith(".go"):
        return b"//go:build ignore\n\npackage ignored\n"
    return b"" if _entry(_STOPS, path) or name.endswith((".md", ".rst")) else None


def can_stop(path: str) -> bool:
    return _entry(_STOPS, path) is not None


def stopping_at_end(path: str, source: str) -> str | None:
    """A script that fails once it has run to its last line. None if it ends itself, or is none."""
    stop = _entry(_STOPS, path)
    is_script = stop and re.search(r"\.(?:py|[cm]?js|rb|php|pl|sh|bash|lua)$", path)
    ends_itself = re.search(r"(?i)exit|\bexec\b|\bmain\(|\?>|__END__", source)
    return f"{source}\n{stop}\n" if is_script and not ends_itself else None


def stopping_at(path: str, content: bytes, line: int) -> bytes:
    """The program ends when it comes to the line."""
    lines = content.split(b"\n")
    at = min(line, len(lines)) - 1
    indent = lines[at].removesuffix(lines[at].lstrip()).rstrip(b"\r")
    lines.insert(at, indent + (_entry(_STOPS, path) or "").encode())
    return b"\n".join(lines)
