"""The hidden first line of our own comments, which tells them apart and carries their state."""

import base64
import re
import zlib
from typing import TypeVar

import msgspec

from codejury.connectors.hosts.base import MARKER_START, Comment
from codejury.connectors.hosts.events import parse_command

T = TypeVar("T")
_MAX_UNPACKED = 8 << 20


def marker(kind: str, state: object) -> str:
    packed = base64.b64encode(zlib.compress(msgspec.json.encode(state), 9)).decode()
    return f"{MARKER_START}{kind} {packed} -->"


def is_marked(comment: Comment, me: str, kind: str) -> bool:
    """Anyone can copy a marker, and our account may quote one: only our opening line counts."""
    return comment.author == me and comment.body.startswith(f"{MARKER_START}{kind} ")


def is_remark(comment: Comment) -> bool:
    """A person's plain words: not ours, a bot's or a command."""
    said = comment.body.strip()
    return bool(said) and not (
        comment.by_bot or said.startswith(MARKER_START) or parse_command(said)
    )


def unmark(comment: Comment, type: type[T]) -> T | None:
    """None when an edit has damaged the state."""
    match = re.match(rf"{MARKER_START}\w+ (\S+) -->", comment.body)
    try:
        packed = base64.b64decode(match[1] if match else "")
        unpacked = zlib.decompressobj().decompress(packed, _MAX_UNPACKED)
        return msgspec.json.decode(unpacked, type=type)
    except (ValueError, zlib.error):
        return None
