"""Telling what programmers write from data, by a file's name."""

import functools
import posixpath
import re

from codejury.languages.paths import grammar_of, is_fixture, is_manifest

_TABLES = r".+\.(csv|tsv|jsonl|ndjson|geojson|har|log|dat|snap)"
_DATA = _TABLES + r"|.+\.(json|xml|txt|eml|mbox|vcf|ics|ldif|rdf|ttl|out|dump|bak|diff|patch)"
_WRITTEN_SUFFIXES = """md mdx rst adoc yaml yml toml ini cfg conf properties sh sql ps1 psm1 bat cmd
html css scss less vue svelte astro erb ejs hbs j2 jinja tmpl tpl twig cshtml razor ipynb tf hcl
prisma graphql gql proto gradle csproj fsproj sln props targets xaml plist storyboard jsonc svg
bzl bazel in mod example sample template bicep cue glsl gotmpl heex sbt templ"""
_WRITTEN = frozenset(_WRITTEN_SUFFIXES.split())
_RUNS = frozenset(
    """sql sh bash zsh ksh fish ps1 psm1 bat cmd vbs yml yaml toml tf vue svelte html pl pm lua r jl
    ex exs erl hs ml scala groovy gradle dart clj zig nim tcl awk mk cmake sol dockerfile makefile
    jenkinsfile justfile""".split()  # noqa: SIM905
)
_SETTINGS_AND_DOCS = (
    r"(.*/)?(\.[\w.-]*(rc|ignore|config|attributes|modules|version|versions|rules|keep)(\.\w+)?"
    r"|[\w.-]*(config|settings|schema|manifest|openapi|swagger)[\w.-]*\.(json|xml)"
    r"|(composer|deno|biome|turbo|nx|lerna|angular|vercel|renovate|app|project|global)\.json"
    r"|(pom|build|web|phpunit|logback|log4j2?)\.xml|(cmakelists|constraints|robots)\.txt"
    r"|(readme|licen[cs]e|changelog|changes|notice|authors|codeowners|build|workspace)(\.txt)?"
    r"|[a-z]+file(\.[a-z]+)?(?<!\.txt)(?<!\.csv)(?<!\.log)(?<!\.json)(?<!profile))"
    r"|(.*/)?(\.github|\.codejury|\.ca|\.vscode|\.devcontainer|locales?|i18n|res)/.+\.(json|xml)"
    r"|(.*/)?docs?/.+\.txt"
)


def is_source(path: str) -> bool:
    """Whether its name is that of code, documentation or build settings."""
    lowered = path.lower()
    if grammar_of(path) or is_manifest(path) or re.fullmatch(_SETTINGS_AND_DOCS, lowered):
        return True
    if has_data_name(path):
        return False
    suffix = posixpath.splitext(lowered)[1][1:]
    return suffix in _WRITTEN or suffix in _highlighted_suffixes()


def has_data_name(path: str) -> bool:
    return bool(re.fullmatch(_DATA, path.lower()))


def is_code(path: str) -> bool:
    """Whether its name is that of a kind of file that is never rightly binary."""
    name = posixpath.basename(path).lower()
    runs = name.rpartition(".")[2] in _RUNS and ("." in name or name.endswith("file"))
    return bool(grammar_of(path)) or (runs and not is_fixture(path))


def is_data(path: str) -> bool:
    """A table of records anywhere, or any input of tests that isn't code."""
    lowered = path.lower()
    among_fixtures = is_fixture(path) and re.fullmatch(_DATA + r"|.+\.(ya?ml|html|golden)", lowered)
    return bool(among_fixtures or re.fullmatch(_TABLES, lowered))


@functools.cache
def _highlighted_suffixes() -> frozenset[str]:
    """Those of the hundreds of languages that Pygments knows."""
    from pygments.lexers import get_all_lexers

    globs = (glob for _, _, globs, _ in get_all_lexers(plugins=False) for glob in globs)
    return frozenset(glob[2:].lower() for glob in globs if glob.startswith("*."))
