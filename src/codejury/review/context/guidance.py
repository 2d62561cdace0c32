"""What a project tells its reviewers: AI rule files, `reviewContext`, rules and personas."""

from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from msgspec import Struct

from codejury.domain.change import Tree, split_lines
from codejury.domain.globs import matcher
from codejury.review.checks.rules import Rules
from codejury.settings.schema.review import ReviewContext
from codejury.workspace.other_reviewers import other_reviewers
from codejury.workspace.trust import AI_RULE_FILES, rule_files

_CURSOR_RULES = ".cursor/rules/"


class RuleText(Struct, frozen=True):
    title: str
    text: str
    paths: frozenset[str]  # the changed files that it speaks for


class Guidance(Struct, frozen=True):
    rules: Rules
    passages: tuple[RuleText, ...]

    def for_paths(self, paths: Collection[str]) -> list[tuple[str, str]]:
        """Titles and texts. A text that two files share, as a link does, comes once."""
        titles = {self.rules.for_jurors(sorted(paths)): "Review rules"}
        for passage in self.passages:
            if not passage.paths.isdisjoint(paths):
                titles.setdefault(passage.text, passage.title)
        return [(title, text) for text, title in titles.items() if text]


async def load_guidance(
    trusted: Tree,
    paths: Collection[str],
    rules: Rules,
    context: ReviewContext,
    path_briefs: Iterable[tuple[str, str]],
) -> Guidance:
    """`path_briefs` are globs, each with what to look for in the files that it matches."""
    everywhere = frozenset(paths)
    deployment = context.deployment_type and f"This code runs in: {context.deployment_type}."
    notes = "\n".join(filter(None, (deployment, context.notes)))
    passages = [RuleText("Project notes", notes, everywhere)]
    for glob, brief in path_briefs:
        passages.append(
            RuleText(f"Also, for {glob}", brief, frozenset(filter(matcher(glob), paths)))
        )
    for other in (await other_reviewers(trusted)).instructions:
        passages.append(
            RuleText(other.title, other.text.strip(), frozenset(filter(other.applies, paths)))
        )

    beneath: dict[str, set[str]] = {}
    for path in paths:
        for parent in PurePosixPath(path).parents:
            beneath.setdefault(f"{parent}/" if parent.name else "", set()).add(path)
    folders = {folder + name: folder for folder in sorted(beneath) for name in AI_RULE_FILES}
    for path in await trusted.blobs():
        folder, found, _ = path.partition(_CURSOR_RULES)
        if found and folder in beneath:
            folders[path] = folder
    contents = await rule_files(trusted, folders)
    for path, folder in folders.items():
        if path in contents:
            text, globs = _without_front_matter(split_lines(contents[path]))
            scope = beneath[folder]
            if globs and _CURSOR_RULES in path:
                applies = matcher(*globs)
                scope = {p for p in scope if applies(p.removeprefix(folder))}
            passages.append(RuleText(f"Project rules from {path}", text, frozenset(scope)))
    return Guidance(rules, tuple(passages))


def _without_front_matter(lines: list[str]) -> tuple[str, list[str]]:
    """The text, and the globs that limit it. Cursor's header only resembles YAML."""
    if lines[:1] != ["---"] or "---" not in lines[1:]:
        return "\n".join(lines).strip(), []
    end = lines.index("---", 1)
    header = {k.strip(): v.strip() for k, _, v in (line.partition(":") for line in lines[1:end])}
    globs = [glob.strip(" \"'") for glob in header.get("globs", "").strip("[]").split(",")]
    limited = header.get("alwaysApply", "").lower() != "true" and "{" not in "".join(globs)
    return "\n".join(lines[end + 1 :]).strip(), [glob for glob in globs if glob and limited]
