"""Other people's text, made to stay text in a terminal, in Markdown and in a workflow's log."""

import json
import re

# Control characters but tab and newline, bidirectional controls, line separators, invisible tags
# and lone surrogates.
_HIDDEN = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
_BREAK = "\u200b"  # a zero-width space: the text reads the same, but no parser sees a command


def visible(text: str) -> str:
    """Spell out each character that could move the cursor, reorder text or hide it."""
    return re.sub(_HIDDEN, lambda match: f"<U+{ord(match[0]):04X}>", text.replace("\r\n", "\n"))


def terminal_text(text: str) -> str:
    """Text for a terminal or a CI log, whose runner obeys `::command::` and `##[command]`."""
    text = re.sub(r"(?m)^([^\S\n]*):(?=:)", rf"\1:{_BREAK}", visible(text))
    return re.sub(r"(?i)##(?=(vso)?\[)", f"##{_BREAK}", text)


def terminal_line(text: str) -> str:
    return terminal_text(" ".join(text.split()))


def json_safe(document: str) -> str:
    """The same JSON, with nothing in its bytes that a terminal or a CI runner would obey."""
    document = re.sub(_HIDDEN, lambda match: json.dumps(match[0])[1:-1], document)
    return re.sub(r"(?i)##(?=(vso)?\[)", r"#\\u0023", document)


def markdown_text(text: str) -> str:
    """Prose that keeps its paragraphs and its code, and can do nothing else.

    No mention, link, image, HTML, heading or slash command survives, and no fence stays open.
    """
    blocks: list[str] = []
    prose: list[str] = []
    lines = iter(visible(text).split("\n"))
    for line in lines:
        if fence := re.fullmatch(r" *(`{3,})([\w+#-]*) *", line):
            code = []
            while (inner := next(lines, fence[1])).strip() != fence[1]:
                code.append(inner)
            blocks += ["\n".join(prose), markdown_block("\n".join(code), fence[2])]
            prose = []
        else:
            item = re.match(r" *((?:[-*+]|\d{1,3}[.)]) )(?=\S)", line)
            prose.append(
                item[1] + markdown_line(line[item.end() :]) if item else markdown_line(line)
            )
    return "\n\n".join(filter(None, (block.strip() for block in [*blocks, "\n".join(prose)])))


def markdown_line(text: str) -> str:
    """One line of prose, for a heading, a list item or a table cell."""
    pieces = re.split(r"(?<!`)`([^`|]+)`(?!`)", terminal_line(text))
    line = "".join(
        f"`{piece}`" if i % 2 else _markdown_prose(piece) for i, piece in enumerate(pieces)
    )
    line = re.sub(r"^(?=[-#=+:])|^\d+(?=[.)](?: |$))", r"\g<0>\\", line)
    return _BREAK + line if line.startswith("/") else line


def inert_reference(reference: str) -> str:
    """An issue's number or address that reads the same, and that no host follows."""
    return re.sub(r"[#!-](?=\d+$)|:(?=//)", rf"\g<0>{_BREAK}", reference)


def markdown_code(text: str) -> str:
    """Inline code."""
    text = terminal_line(text)
    ticks = "`" * (_longest_run(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def markdown_block(code: str, language: str = "") -> str:
    """A fenced block that its content cannot close. It is never a host's one-click suggestion."""
    code = terminal_text(code).rstrip("\n")
    fence = "`" * max(3, _longest_run(code) + 1)
    inert = re.fullmatch(
        r"(?!suggestion|mermaid|math|geojson|topojson|stl)[\w+#-]+", language.lower()
    )
    return f"{fence}{language if inert else ''}\n{code}\n{fence}"


def workflow_data(text: str) -> str:
    """The message of a GitHub workflow command."""
    return visible(text).replace("%", "%25").replace("\n", "%0A")


def workflow_property(text: str) -> str:
    return workflow_data(text).replace(":", "%3A").replace(",", "%2C")


def _markdown_prose(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    # Hosts find mentions, issue references and bare addresses after they undo backslashes.
    return re.sub(r"@(?=\S)|[#!](?=\d)|:(?=//)|(?i:\bwww)(?=\.)", rf"\g<0>{_BREAK}", text)


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
