"""Other tools' path patterns, run on RE2 so that none can hang a review."""

import re
from collections.abc import Callable, Iterator

_TOKEN = re.compile(r"\\.|(?<![^/{,(|])\*\*/|(?<![^/])\*\*$|[@?+*!]\(|\[[!^]?[^\]]+\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
# What opens a group: what separates its choices, what closes it, and how often it may repeat.
_GROUPS = {"{": (",", "}", ""), **{f"{sign}(": ("|", ")", sign.strip("@!")) for sign in "@?+*!"}}


def minimatch(glob: str) -> Callable[[str], bool]:
    """From the root, in any case, with braces and extended groups. RE2 can't negate, so a name
    that holds `!(…)` is matched apart from what stands before and after it."""
    pieces: list[Callable[[str], bool]] = []
    plain = ""
    for name, separator in _names(glob):
        if len(name) == 1:
            plain += name[0] + separator
        else:
            pieces += [_whole(plain, glob), _negated(name, glob)]
            plain = separator
    if not pieces:
        return _whole(plain, glob)
    pieces.append(_whole(plain, glob))

    def matches(path: str) -> bool:
        cuts = {0, len(path), *(at for found in re.finditer("/", path) for at in found.span())}
        ends = {0}
        for piece in pieces:
            ends = {to for to in cuts if any(at <= to and piece(path[at:to]) for at in ends)}
        return len(path) in ends

    return matches


def _names(glob: str) -> Iterator[tuple[list[str], str]]:
    """Each name as a regular expression, with the separator that follows it. A name that holds
    `!(…)` comes as three: what is before, in and after it."""
    name = [""]
    groups: list[tuple[str, str, str]] = []
    for token in _TOKEN.findall(glob.removeprefix("./")):
        if token == "!(":
            if groups or len(name) > 1:
                raise ValueError(f"{glob!r} has `!(…)` inside a group, or twice in one name")
            name.append("")
        if token in _GROUPS:
            groups.append(_GROUPS[token])
            name[-1] += "(?:"
        elif groups and token == groups[-1][0]:
            name[-1] += "|"
        elif groups and token == groups[-1][1]:
            name[-1] += ")" + groups.pop()[2]
            if len(name) == 2 and not groups:
                name.append("")
        elif token in ("/", "**/") and not groups:
            yield name, _WILDCARDS.get(token, token)
            name = [""]
        else:
            name[-1] += _WILDCARDS.get(token) or _literal_or_set(token)
    if groups:
        raise ValueError(f"the pattern {glob!r} is not understood")
    yield name, ""


def _negated(name: list[str], glob: str) -> Callable[[str], bool]:
    """As in Minimatch, a choice is ruled out together with the rest of its name."""
    before, choices, after = name
    starts, ends, ruled_out = (_whole(p, glob) for p in (before, f".*{after}", choices + after))

    def matches(text: str) -> bool:
        rests = (text[at:] for at in range(len(text) + 1) if starts(text[:at]))
        is_name = bool(text) and "/" not in text
        return is_name and any(ends(rest) and not ruled_out(rest) for rest in rests)

    return matches


def _whole(pattern: str, glob: str) -> Callable[[str], bool]:
    return regex(f"(?is)(?:{pattern})$", glob)


def fnmatch(glob: str) -> Callable[[str], bool]:
    """As in Python, where `*` crosses folders. A leading `**/` also matches at the root."""
    tokens = re.findall(r"\[!?[^\]]+\]|.", glob.strip().removeprefix("**/"), re.DOTALL)
    body = "".join({"*": ".*", "?": "."}.get(token) or _literal_or_set(token) for token in tokens)
    return regex(f"(?s){'(?:.*/)?' * glob.strip().startswith('**/')}{body}$", glob)


def regex(pattern: str, written: str | None = None) -> Callable[[str], bool]:
    """Matched from the start of a path."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern.encode(), options)
    except re2.error:
        raise ValueError(f"the pattern {written or pattern!r} is not understood") from None
    return lambda path: bool(compiled.match(path.encode(errors="replace")))


def _literal_or_set(token: str) -> str:
    if len(token) > 2:
        return token.replace("[!", "[^", 1)
    character = token[-1]
    return f"\\{character}" if character in "\\.+*?()|[]{}^$" else character
