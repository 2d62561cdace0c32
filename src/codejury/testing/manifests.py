"""What a project's manifests and settings say, apart from their comments."""

import posixpath
import re

from codejury.domain.change import FileChange, Tree
from codejury.languages.paths import is_manifest

_QUOTED = r"""("[^"\n]*"|'[^'\n]*')"""
_COMMENTS = {
    r".*\.(txt|toml|py|gemspec|ya?ml)|Gemfile|\.yarnrc": r"(?<!\S)#.*",
    r".*\.(cfg|ini)|\.npmrc": r"(?<!\S)#.*|^[ \t]*;.*",
    r".*\.(gradle|kts|cjs)|go\.(mod|work)": r"(?<!\S)//.*",
    r".*\.(xml|csproj|slnx)": r"<!--(?:(?!<!--)[\s\S])*?-->",
}


def statements(path: str, text: str) -> list[str]:
    """The lines that a program reads."""
    for names, comment in _COMMENTS.items():
        if re.fullmatch(names, posixpath.basename(path)):
            text = re.sub(f"(?m){_QUOTED}|{comment}", r"\1", text)
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def edited_statements(file: FileChange) -> tuple[list[str], list[str]]:
    """Those that a change adds, and those that it removes."""
    added, removed = (
        statements(file.path, "\n".join(line.text for line in lines))
        for lines in (file.added(), file.removed())
    )
    both = set(added).intersection(removed)
    return [x for x in added if x not in both], [x for x in removed if x not in both]


async def installer_inputs(tree: Tree) -> dict[str, list[str]]:
    """The statements of each file that decides what an installer does."""
    contents = await tree.read(filter(is_manifest, await tree.blobs()))
    return {
        path: statements(path, contents[path].decode(errors="replace")) for path in sorted(contents)
    }
