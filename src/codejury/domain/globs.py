"""Globs as users write them everywhere: the syntax of .gitignore."""

from collections.abc import Callable


def matcher(*globs: str) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(globs).match_file
