"""Which comments speak to us, and what was said before them."""

import re
from collections.abc import Sequence

from codejury.connectors.hosts.base import MARKER_START, Comment, thread_of
from codejury.connectors.hosts.markers import is_marked
from codejury.connectors.hosts.writers import by_writers, left_out_note
from codejury.domain.events import Notice
from codejury.pulls.comment_command import CommentCommand
from codejury.review.context.listing import clipped

_COMMENT_BYTES = 3000
_THREAD_BYTES = 12_000
_EARLIER_REMARKS = 6  # for a comment outside any thread
_SHORTEST_QUOTE = 20


def is_ours(comment: Comment, me: str) -> bool:
    """With a personal token, our account is a person's too."""
    return comment.author == me and comment.body.startswith(MARKER_START)


def speaks_to_us(comment: Comment, comments: Sequence[Comment], me: str) -> bool:
    """It replies to us, quotes us or names us. Where there are no threads, it follows our reply."""
    if any(is_ours(c, me) for c in _before(comment, thread_of(comment, comments))):
        return True
    if comment.author != me and re.search(rf"(?i)@{re.escape(me)}(?![\w-])", comment.body):
        return True
    earlier = _before(comment, comments)
    ours = _words(" ".join(_text(c) for c in earlier if is_ours(c, me)))
    quotes = map(_words, re.findall(r"(?m)^> ?(.+)", comment.body))
    if any(len(quote) >= _SHORTEST_QUOTE and quote in ours for quote in quotes):
        return True
    remarks = [c for c in earlier if not c.inline][-2:]
    if comment.thread or len(remarks) < 2:
        return False
    return remarks[0].author == comment.author and is_marked(remarks[1], me, "reply")


async def thread_text(request: CommentCommand) -> str:
    """What we and writers said before a comment. Of a long thread, its first and its latest."""
    comment, comments, me = request.comment, request.record.comments, request.me
    earlier = _before(comment, thread_of(comment, comments))
    if not (earlier or comment.inline):
        earlier = [c for c in _before(comment, comments) if not c.inline][-_EARLIER_REMARKS:]
    others = [c for c in earlier if not is_ours(c, me)]
    trusted = set(await by_writers(request.connection.host, others))
    shown = [c for c in earlier if c in trusted or is_ours(c, me)]
    turns = [
        f"## {'CodeJury (you)' if is_ours(c, me) else c.author}\n"
        + "\n".join(f"> {line}" for line in clipped(_text(c), _COMMENT_BYTES).splitlines())
        for c in shown
    ]
    while len(turns) > 2 and sum(map(len, turns)) > _THREAD_BYTES:
        del turns[1]
    if left_out := len(earlier) - len(shown):
        request.connection.emit(Notice(left_out_note(left_out)))
        turns.append(f"({left_out_note(left_out)})")
    return "\n".join(turns)


def _before(comment: Comment, comments: Sequence[Comment]) -> list[Comment]:
    return list(comments[: comments.index(comment)])


def _text(comment: Comment) -> str:
    """As a reader sees it."""
    said = (
        comment.body.partition("\n")[2] if comment.body.startswith(MARKER_START) else comment.body
    )
    return re.sub(r"<sub>.*</sub>|\u200b", "", said).strip()


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))
