"""Where a project writes down how it tests: its scripts, Makefile, tox settings and workflows."""

import configparser
import fnmatch
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from codejury.domain.errors import UserError
from codejury.domain.paths import relative, within
from codejury.settings.documents import read_document
from codejury.testing.packages import Package, Packages

MAX_SCRIPT_BYTES = 100_000
_MAX_FILES = 100
_NAMED = ("package.json", "composer.json", "Makefile", "GNUmakefile", "tox.ini", ".borp.yaml")
_SHELL_SCRIPT = r"((scripts?|bin|ci|tools)/)?[\w-]*(test|check)[\w-]*(\.sh)?"
_USUAL_SCRIPTS = ("scripts/test.sh", "scripts/test", "script/test", "test.sh", "run_tests.sh")
_WORKFLOW = r"\.github/workflows/[^/]+\.ya?ml"
_INSTALLS = r"(?i).*(install|venv|deps|develop|setup|init|requirements|bootstrap).*"


class Script(Struct, frozen=True):
    name: str
    text: str  # empty if it cannot be read
    call: str = ""  # the command that runs it, where `sh -c` would not


class Scripts:
    """Those of one folder. `files` are by their paths from it."""

    def __init__(self, files: Mapping[str, str], workflows: Mapping[str, str] = {}) -> None:
        self._files, self._workflows = files, workflows
        self._manifests = Package("", "", dict(files))

    def named(self, manifest: str, name: str) -> Script | None:
        """A script of package.json or composer.json, after the one that precedes it."""
        scripts = self._listed(manifest)
        text = scripts.get(name, "")
        if not text.strip() or "no test specified" in text:
            return None
        return Script(name, f"npm run pre{name} && {text}" if f"pre{name}" in scripts else text)

    def starting_with(self, name: str) -> list[Script]:
        found = (self.named("package.json", n) for n in self._listed() if n.startswith(name))
        return [script for script in found if script]

    def target(self, name: str) -> Script | None:
        makefile = self._files.get("GNUmakefile") or self._files.get("Makefile", "")
        makefile = re.sub(r"\\\n\s*", " ", makefile)
        rule = re.search(rf"(?m)^{re.escape(name)} *:(?!=)(.*)\n?((?:[\t#].*\n?)*)", makefile)
        if not rule:
            return None
        values = dict(re.findall(r"(?m)^(\w+) *[:?]?= *(.*)", makefile)) | {"MAKE": "make"}
        needed = rule[1].partition("#")[0].split()
        steps = [f"make {word}" for word in needed if not re.fullmatch(_INSTALLS, word)]
        text = "\n".join([*steps, re.sub(r"(?m)^\t[@+-]*", "", rule[2])])
        text = re.sub(r"\$[({](\w+)[)}]", lambda found: values.get(found[1], found[0]), text)
        # A rule that makes a file is make's own to run, when that file is out of date.
        phony = name in " ".join(re.findall(r"(?m)^\.PHONY *:(.*)", makefile)).split()
        call = shlex.join(["make", name])
        opaque = "$" in text or "\ncd " in f"\n{text}" or not (phony or "test" in name)
        return Script(name, "" if opaque else text, call)

    def called_by(self, words: list[str], *, elsewhere: bool = False) -> list[Script]:
        """The scripts that a command runs. `elsewhere`: it has left their folder."""
        program, args = words[0], words[1:]
        if program in ("sh", "bash") and len(args) == 2 and re.fullmatch(r"-\w*c", args[0]):
            return [Script("test", args[1], shlex.join(words))]
        if elsewhere:
            return []
        found: list[Script | None] = []
        if program in ("npm", "pnpm", "yarn", "composer") or words[:2] == ["node", "--run"]:
            found = self._package_scripts(program, args)
        elif program in ("run-s", "run-p", "npm-run-all", "npm-run-all2"):
            names = (name for arg in args for name in fnmatch.filter(self._listed(), arg))
            found = [self.named("package.json", name) for name in names]
        elif program == "make" and args and all(re.fullmatch(r"[\w.][\w.-]*", a) for a in args):
            found = [self.target(name) for name in args]
        elif program == "tox" or words[1:3] == ["-m", "tox"]:
            found = [self._tox()] if set(args) <= {"-m", "tox", "-q", "-e", "py", "run"} else []
        elif path := posixpath.normpath(args[0] if program in ("sh", "bash") and args else program):
            text = self._files.get(path, "")
            if path.endswith(".sh") or re.match(r"#!.*\b(ba)?sh\b", text):
                found = [Script("test", text, shlex.join(words))] if text and not args[1:] else []
        return [script for script in found if script] if all(found) else []

    def completed(self, words: list[str]) -> list[str]:
        """A command, as its package manager and its tool's settings file complete it."""
        if words[0] in ("pnpm", "yarn") and words[1:] and words[1] not in self._listed():
            words = words[1:]  # both run an installed program by its name
        if words[0] != "borp":
            return words
        if "tsconfig.json" in self._files and ".borp.yaml" not in self._files and not words[1:]:
            return []  # it compiles TypeScript first
        files = _yaml(self._files.get(".borp.yaml", "")).get("files")
        named = any(not word.startswith("-") and "/" in word for word in words[1:])
        return [*words, *map(str, files)] if isinstance(files, list) and not named else words

    def entry_points(self) -> list[Script]:
        """What a developer would type."""
        found = [self.named("composer.json", "test"), self.target("test"), self.target("check")]
        found += (
            Script("test", self._files[path], f"bash {path}")
            for path in _USUAL_SCRIPTS
            if path in self._files
        )
        return [script for script in found if script]

    def automation(self) -> Iterator[Script]:
        """Single commands of tox and CI, whose other steps set up a machine."""
        if tox := self._tox():
            yield tox
        for text in self._workflows.values():
            workflow = _yaml(text)
            for job in _mapping(workflow.get("jobs")).values():
                steps = _mapping(job).get("steps")
                for step in map(_mapping, steps if isinstance(steps, list) else ()):
                    scopes = (workflow, _mapping(job), step)
                    env = {k: v for scope in scopes for k, v in _mapping(scope.get("env")).items()}
                    yield from _lines(str(step.get("run", "")), env)

    def _tox(self) -> Script | None:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            parser.read_string(self._files.get("tox.ini", ""))
            section = parser["testenv"]
        except (configparser.Error, KeyError):
            return None
        text = section.get("commands", "").replace("{envpython}", "python")
        text = re.sub(r"\{posargs:?([^{}]*)\}", r"\1", text)
        pairs = re.findall(r"(?m)^\s*(\w+) *= *([^{}\n]*)$", section.get("setenv", ""))
        exports = [f"export {name}={shlex.quote(value.strip())}" for name, value in pairs]
        exports += [f"cd {section['changedir']}"] if "changedir" in section else []
        lines = [line for line in text.splitlines() if not re.match(r"\s*[\w,!-]+: ", line)]
        plain = any(lines) and "{" not in "".join([*lines, *exports])
        return Script("test", "\n".join([*exports, *lines]), "tox") if plain else None

    def _listed(self, manifest: str = "package.json") -> dict[str, str]:
        scripts = _mapping(self._manifests.manifest(manifest).get("scripts"))
        steps = {name: text if isinstance(text, list) else [text] for name, text in scripts.items()}
        joined = {name: " && ".join(map(str, parts)) for name, parts in steps.items()}
        if manifest == "composer.json":  # where `@php` is PHP, and `@NAME` another script
            plain = {name: text.replace("@php ", "") for name, text in joined.items()}
            return {name: re.sub(r"(^|&& )@", r"\1composer ", t) for name, t in plain.items()}
        return joined

    def _package_scripts(self, program: str, args: list[str]) -> list[Script | None]:
        manifest = "composer.json" if program == "composer" else "package.json"
        args = [arg for arg in args if arg not in ("-s", "--silent", "--if-present")]
        name, *extra = (args[1:] if args[:1] in (["run"], ["run-script"], ["--run"]) else args) or [
            ""
        ]
        if program == "npm" and extra[:1] not in ([], ["--"]):
            return []
        if pattern := re.fullmatch(r"/\^?([\w:-]*)(\.[*+])?\$?/", name):  # pnpm takes a pattern
            return [self.named(manifest, n) for n in self._listed() if n.startswith(pattern[1])]
        script = self.named(manifest, name)
        given = shlex.join(extra[1:] if extra[:1] == ["--"] else extra)
        return [script and Script(name, f"{script.text} {given}".strip())]


async def scripts_in(packages: Packages, folder: str) -> Scripts:
    inside = (relative(p, folder) if folder else p for p in packages.paths if within(p, folder))
    names = [n for n in inside if n in (*_NAMED, "tsconfig.json") or re.fullmatch(_SHELL_SCRIPT, n)]
    workflows = [] if folder else sorted(p for p in packages.paths if re.fullmatch(_WORKFLOW, p))
    names.sort(key=lambda name: name not in _NAMED)
    wanted = [
        posixpath.join(folder, name) for name in (*names[:_MAX_FILES], *workflows[:_MAX_FILES])
    ]
    texts = {
        relative(path, folder): content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        for path, content in (await packages.tree.read(wanted)).items()
        if len(content) <= MAX_SCRIPT_BYTES
    }
    return Scripts(texts, {path: texts[path] for path in workflows if path in texts})


def _lines(text: str, env: Mapping[str, Any]) -> Iterator[Script]:
    """Of a workflow's variables, only those that choose settings apply outside it."""
    kept = {n: str(v) for n, v in env.items() if re.search(r"SETTINGS|_ENV$|CONFIGURATION", str(n))}
    exports = "".join(f"export {n}={shlex.quote(v)}\n" for n, v in kept.items() if "$" not in v)
    for line in re.sub(r"\\\n", " ", text).splitlines():
        if "test" in line:
            yield Script("test", exports + line)


def _yaml(text: str) -> dict[str, Any]:
    try:
        return _mapping(read_document(text.encode(), "workflow.yml")) if text else {}
    except UserError:
        return {}


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
