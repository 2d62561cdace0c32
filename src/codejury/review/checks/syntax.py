"""Whether a file parses: Python, JSON, YAML and TOML exactly, other languages by tree-sitter."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec.structs import replace

from codejury.domain.change import FileChange
from codejury.domain.notebooks import cell_lines
from codejury.domain.text import as_utf8, decode
from codejury.languages.kinds import is_code
from codejury.languages.paths import grammar_of, is_fixture, is_manifest
from codejury.review.checks.grammars import UNRELIABLE, grammar_fault, is_undecided
from codejury.review.checks.markers import check_conflicts
from codejury.review.checks.python_syntax import may_be_python_2, python_fault
from codejury.review.checks.subject import CheckedFile, CheckHit, SyntaxFault
from codejury.workspace.filters import is_stored_form

__all__ = ["SyntaxFault", "can_parse", "check_syntax", "syntax_error", "unchecked_notes"]

MAX_BYTES = 4_000_000
_DEEPEST_YAML = 200
# Files whose readers allow comments and trailing commas.
_JSONC = (
    r"(?i)\.jsonc$|(^|/)\.(vscode|devcontainer|zed)/|(^|/)\.?(tsconfig|jsconfig|devcontainer"
    r"|eslintrc|babelrc|oxlintrc|appsettings|launchsettings|tslint|typedoc|deno|turbo|biome|rush"
    r"|api-extractor|cspell|pyrightconfig|wrangler|language-configuration)([.-][^/]*)?\.json$"
)
_JSON_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_JSON_COMMENT = r"//[^\n]*|/\*(?:[^*]|\*(?!/))*+\*/"
_TEMPLATE_TAG = r"(?<!\$)\{\{.{0,300}?\}\}|\{%.{0,300}?%\}|<%.{0,300}?%>"
# Maven, CMake, envsubst, Python and deployment tools fill these in.
_PLACEHOLDER = r"@[\w.-]+@|[$#]\{[\w.:-]+\}|%[\w.]+%|%\(\w+\)[sd]|\$[A-Z_]+\b|\b__[A-Z_]+__\b"
_OTHER_FORMAT = r"\s*<(\?xml|!DOCTYPE)"  # Qt's translations are named .ts, and Tiled's maps .tsx
_WRONG_ON_PURPOSE = r"(?i)invalid|bad|broken|malformed|error|fail|corrupt|syntax"


def can_parse(path: str) -> bool:
    return _suffix(path) in _DATA_FORMATS or grammar_of(path) is not None


def syntax_error(path: str, content: bytes) -> SyntaxFault | None:
    """None also for a template, a language that we can't parse, and a file over `MAX_BYTES`."""
    if len(content) > MAX_BYTES or not can_parse(path):
        return None
    content, text = as_utf8(content), decode(content)
    if is_stored_form(content) or re.match(_OTHER_FORMAT, text):
        return None
    if read := _DATA_FORMATS.get(_suffix(path)):
        if read is _json_fault and re.search(_JSONC, path):
            read = _jsonc_fault
        fault = read(text)
        if fault and not read(re.sub(f"{_TEMPLATE_TAG}|{_PLACEHOLDER}", "0", text)):
            return None
        if fault and read is _json_fault and _is_json_lines(path, text):
            return None
        if fault and read is _json_fault and _is_lenient_json(path, text):
            fault = replace(fault, sure=False)
    elif grammar_of(path) == "python":
        fault = None if cell_lines(text) else python_fault(path, content)
    else:
        fault = grammar_fault(path, content)
    return None if fault and _is_template(path, text) else fault


def check_syntax(subject: CheckedFile) -> Iterator[CheckHit]:
    path, old, new = subject.path, subject.old, subject.new
    if new is None or not (old or new.strip()) or not (fault := syntax_error(path, new)):
        return
    if any(check_conflicts(subject)):  # the markers are the error, and are reported as such
        return
    if _suffix(path) == "json" and _has_comments(old or new) and not path.endswith("package.json"):
        path += "c"  # whatever reads this file evidently allows them
        fault = syntax_error(path, new)
    if fault and grammar_of(path) == "python" and may_be_python_2(path, new, fault, is_new=not old):
        fault = replace(fault, sure=False)
    before = syntax_error(path, old) if fault and old else None
    if not fault or (before and before.sure >= fault.sure):
        return
    fixture = is_fixture(subject.path)
    if fixture and re.search(_WRONG_ON_PURPOSE, path):
        return
    body = "The file parsed before this change." if old else "The file does not parse."
    yield CheckHit(
        check="syntax",
        path=subject.path,
        line=max(1, min(fault.line, decode(new).rstrip("\r\n").count("\n") + 1)),
        title=f"{'Syntax' if fault.sure else 'Possible syntax'} error: {fault.message}",
        body=body if fault.sure else f"{body} Its own reader may allow what ours does not.",
        severity="CRITICAL" if fault.sure and (old or not fixture) else "WARNING",
    )


def unchecked_notes(files: Iterable[FileChange], contents: Mapping[str, bytes]) -> list[str]:
    """The code of whose syntax `check_syntax` can say little or nothing."""
    paths = [file.path for file in files if file.status != "deleted" and is_code(file.path)]
    unparsed = [p for p in paths if not can_parse(p) or len(contents.get(p, b"")) > MAX_BYTES]
    doubtful = (p for p in paths if grammar_of(p) in UNRELIABLE and p not in unparsed)
    groups = {
        "Syntax was not checked in": unparsed,
        "Only a compiler can tell whether the syntax is right in": [
            p for p in doubtful if p not in contents or is_undecided(p, as_utf8(contents[p]))
        ],
    }
    return [
        f"{what} {', '.join(names[:5])}{f' and {len(names) - 5} more' if names[5:] else ''}."
        for what, names in groups.items()
        if names
    ]


def _suffix(path: str) -> str:
    return path.rpartition(".")[2].lower() if "." in path else ""


def _is_template(path: str, text: str) -> bool:
    tags = r"\{\{(?!\"|\s*$)|\{%|<%" if _suffix(path) in _DATA_FORMATS else r"\{%|<%"
    if "{{" in path or re.search(rf"(?m)^[ \t]*({tags})", text):
        return True
    return bool(re.search(r"(^|/|_)templates?/", path) and re.search(_TEMPLATE_TAG, text))


def _json_fault(text: str) -> SyntaxFault | None:
    def refuse(word: str) -> None:
        at = re.search(rf"(^|[:,\[])\s*({word})", text)
        raise json.JSONDecodeError(f"{word} is not a JSON value", text, at.start(2) if at else 0)

    try:
        json.loads(text, parse_int=len, parse_constant=refuse)
    except json.JSONDecodeError as error:
        before = text[: error.pos].rstrip()
        if before.endswith(",") and text[error.pos :].startswith(("}", "]")):
            return SyntaxFault(before.count("\n") + 1, "trailing comma")
        return SyntaxFault(error.lineno, error.msg.removesuffix(" at"))
    except RecursionError:
        pass
    return None


def _is_json_lines(path: str, text: str) -> bool:
    records = [line for line in text.split("\n") if line.strip()]
    return not is_manifest(path) and all(x[0] in "{[" and not _json_fault(x) for x in records)


def _is_lenient_json(path: str, text: str) -> bool:
    """Whether it is JSON as Python or jq reads it: with NaN, or one document after another."""
    decoder, gap, at = json.JSONDecoder(parse_int=len), re.compile(r"\s*"), 0
    try:
        while (space := gap.match(text, at)) and space.end() < len(text):
            value, at = decoder.raw_decode(text, space.end())
            if not isinstance(value, dict | list):
                return False
    except (ValueError, RecursionError):
        return False
    return at > 0 and not is_manifest(path)


def _jsonc_fault(text: str) -> SyntaxFault | None:
    text = re.sub(rf"{_JSON_STRING}|,(?=\s*[\]}}])", r"\1", _without_comments(text))
    return _json_fault(text) if text.strip() else None


def _without_comments(text: str) -> str:
    pattern = f"{_JSON_STRING}|{_JSON_COMMENT}|(/\\*[\\s\\S]*)"
    return re.sub(pattern, lambda m: m[1] or m[2] or "\n" * m[0].count("\n"), text)


def _has_comments(content: bytes) -> bool:
    text = decode(content)
    return _without_comments(text) != text


def _yaml_fault(text: str) -> SyntaxFault | None:
    fault = _libyaml_fault(text)
    return fault if fault and _libyaml_fault(_in_plain_yaml(text)) else None


def _in_plain_yaml(text: str) -> str:
    """Without what libyaml alone refuses: OpenCV's header, YAML 1.2's wider names for anchors, and
    a tag's handle that is declared once for all documents, as Unity does."""
    text = re.sub(r"\A%YAML:.*", "", text)
    text = re.sub(r"(?<=\s)[&*]\w[\w./-]*", lambda name: re.sub(r"[./]", "_", name[0]), text)
    return re.sub(r"(?m)^--- !\w+!.*", "---", text) if re.search(r"(?m)^%TAG ", text) else text


def _libyaml_fault(text: str) -> SyntaxFault | None:
    """Only parsed, never built, so any application's own tags are fine."""
    import yaml

    anchors, depth = set(), 0
    try:
        for event in yaml.parse(text, yaml.CSafeLoader):
            if isinstance(event, yaml.AliasEvent) and event.anchor not in anchors:
                line = event.start_mark.line if event.start_mark else 0
                return SyntaxFault(line + 1, "an alias has no anchor")
            anchors.add(getattr(event, "anchor", None))
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST_YAML:
                break
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        return SyntaxFault(line + 1, str(error.problem))
    except yaml.reader.ReaderError as error:
        return SyntaxFault(text.encode().count(b"\n", 0, error.position) + 1, error.reason)
    return None


def _toml_fault(text: str) -> SyntaxFault | None:
    import tomllib

    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)
        number = int(line[1]) if line else text.count("\n") + 1
        # TOML 1.1 lets an inline table span lines and end with a comma.
        newer = re.search(r"\{[^}]*$|,\s*\}", text.split("\n")[number - 1]) and "}" in text
        return SyntaxFault(number, message, sure=not newer)
    except (RecursionError, ValueError):  # nested deeper, or a longer number, than Python reads
        pass
    return None


_DATA_FORMATS: dict[str, Callable[[str], SyntaxFault | None]] = {
    "json": _json_fault,
    "jsonc": _jsonc_fault,
    "yaml": _yaml_fault,
    "yml": _yaml_fault,
    "toml": _toml_fault,
}
