"""Words that look like a key or a password, in whatever language or format they stand.

The other rules start from a name or a command. These start from the value, and so need no list of
the ways to write one down: the less its shape tells, the more its line must.
"""

import functools
import re
from collections.abc import Iterator
from typing import Literal

from codejury.domain.secrets.secret import Secret
from codejury.domain.secrets.values import (
    has_every_kind,
    is_generated,
    is_labelled_public,
    is_password_like,
    is_place,
    is_random,
    is_reference,
    is_stand_in,
    is_strong,
    is_vocabulary,
)

# Drawn at random; made to meet a password's rules; letters with digits; or only plain words.
Shape = Literal["key", "strong", "mixed", "phrase"]

_WORD = r"[!#-&*+\-.0-9?-Z^_a-z~]"  # printable, but no quote, bracket or separator
_SIGN = r"[0-9!@#$%^&*](?:(?<=[A-Za-z].)|(?<=[a-z][_.-]\d)(?=\d)|(?<=\d)(?=[A-Za-z]{3}))"
# A pattern that begins with one letter is found ten times faster than one that begins with a set.
_AS_ZERO = bytes.maketrans(b"123456789!@#$%^&*", b"0" * 17)
_ROUGH_SIGN = rb"0(?:(?<=[A-Za-z].)|(?<=[a-z][_.-].)0|[A-Za-z]{3})"
_OPENING = r"\d*\+|-[pP](?=[A-Z]|.*\d)|\*\*"
_AT_HOST = r".+(?=@[\w-]+\.[\w.-]+$)"
_SHORTEST, _LONGEST, _REACH = 6, 200, 200
_PASSWORD_TOPICS = ("pass", "pwd", "secret")
_TOPIC = (
    r"(?<!by)(?<!com)pass(?!e[ds]|i[nv]|thr| (?:the|an?|it|in)\b)|pw\b|pwd|secret|cred(?!it)|psk"
    r"|auth(?!or\b|ors)|log ?[io]n|sign[ _]?in|token|[a-z]key\b|[ _-]key\W|crypt|hmac|jwt|cookie"
    r"|admin|root\b|user|sudo|community|wifi|ssid|ftp|smtp|sql|ssh|snmp|vault|keychain|keystore"
    r"|\.p(?:fx|12)\b|unlock|licen[cs]e|serial\b|fernet|senha|contrase|kennwort|wachtwoord|@[\w.-]+\.[a-z]+:"
)
_FOREIGN_TOPICS = ("密码", "密碼", "密钥", "パスワード", "비밀번호", "парол", "Парол", "hasło")
_DIGEST = (
    r"sha\d*(?![a-z])|md5|hash|digest|checksum|commit|\brev|\bref\b|etag|print\b|integrity|[ug]uid"
    r"|blake|\bgit\b|trace|public|boundary|\bhex\W*="
)
_ADDED = r"""[+.] ?["']$"""  # to what is hashed, as a salt or a key is
_PUBLIC_SITE = r"git|google\.|youtu|stackover|wiki|cdn|docs?\.|blog|static|im(?:g|age)|asset|badge"
# A version, a size, an id such as F-1a2b3c4d or CVE-2031-1, a colour, or part of a formula.
# The name of a file or migration, escaped text, a pinned version, a date, or an operator.
_NEVER = (
    r"^[\w.+@-]+\.(?:[a-z][a-z\d]{0,4}|[a-z]{6,14})$|^\d+(?:[_-][a-z\d]+)+$(?<![\da-f]{12})|"
    r"%[\dA-F]{2}.*%[\dA-F]{2}|%[27][0BD]|@\d+\.\d|@[\da-f]{12}|^(?:__|\*|xn--|GHSA-|@\w+$)|x86_64"
    r"|^[a-z_.]+[#!%$][a-z_]*\d?$|[a-z]X64|abcdefg|^\d+(?:x\d|-[A-Z][a-z]{2}-\d)|\.md#|\.\.|(?:\.[^.]+){3}"
)
_OTHER = (
    r".*\d\.\d.*|[\d_-]+[A-Za-z]{1,7}|[A-Z]{1,8}(?:-[\da-f]+)+|#?[\da-f]+"
    r"|0x\w+|.*\?{8}.*|.*%[\dA-F]{2}.*|[A-Z\d_-]+|[$@&*%.#-].*|.*@v?\d|\w+\*\w+|.*&[a-z#\d]+"
)
_NAME = r"[a-z]+\d*(?:[_-][a-z\d]+)+|[A-Za-z_-]+\d|[a-z]+(?:[A-Z][a-z]+)*\d+(?:[A-Z][a-z]+)+"
_CODE = (
    r"\(|(?<!\$)\{|[,;]\s*$| [:=!]?= "
    r"|^[\d+ \t-]*(?:import|from|use|class|package|return|type|case|if|for|while)\b"
)
_COMMENT = r"(?:^|\s)[\d+-]*(?:#|//|--|/?\*) "
_IN_COMMAND = r"\b[A-Z][A-Z_\d]+=$|\s(?:-[pPakw]|/p) ?(?:\w+[:,])?$"
_PHRASE = r"(?<![\w./$@-])(?:[a-z]{14,40}|[a-z]{4,12}(?:-[a-z]{4,12}){2,6})(?![\w(/:=-]|\.\w)"
_ENGLISH = r"(?:tions?|ed|ing|ly|ity|ble|ments?|ous|ies|ers?|[ae]nce|ive|ic|al|ness)$"


def by_shape(text: str, lowered: str) -> Iterator[Secret]:
    """`lowered` is the text in lower-case ASCII, with the same offsets."""
    for start, end in _mixed_words(text):
        if text[start - 1 : start] == ":" and (login := re.match(_AT_HOST, text[start:end])):
            end = start + login.end()
        shape = _shape(text[start:end])
        if shape and "?" * 8 not in lowered[start:end] and _counts(shape, text, start, end):
            yield Secret("credential", start, end, "doubtful")
    for first, last in _after_topics(lowered):
        for word in re.compile(_PHRASE).finditer(text, first, last):
            if _is_phrase(word[0]) and _counts("phrase", text, *word.span()):
                yield Secret("password", *word.span(), "doubtful")


def _mixed_words(text: str) -> Iterator[tuple[int, int]]:
    signs, letters, at = re.compile(_SIGN), re.compile(f"{_WORD}*"), 0
    backwards, called = text[::-1], re.compile(r"\w*\(")
    rough, zeroed = re.compile(_ROUGH_SIGN), text.encode("ascii", "replace").translate(_AS_ZERO)
    while near := rough.search(zeroed, at):
        if not (sign := signs.match(text, near.start())):
            at = near.start() + 1
            continue
        if call := called.match(text, sign.start()):  # by far the most common, and never one
            at = call.end()
            continue
        before = letters.match(backwards, len(text) - sign.start())
        after = letters.match(text, sign.start())
        assert before and after
        start, at = len(text) - before.end(), after.end()
        if not _SHORTEST <= at - start <= _LONGEST:
            continue
        word = text[start:at]
        # Without a listing's line number, a flag, emphasis, a full stop or the next parameter.
        opening = None if word[0].isalpha() else re.match(_OPENING, word)
        if text[at : at + 1] == "=" and "&" in word:
            word = word.rpartition("&")[0]
        yield start + (opening.end() if opening else 0), start + len(word.rstrip(".*"))


def _after_topics(lowered: str) -> Iterator[tuple[int, int]]:
    for topic in _PASSWORD_TOPICS:
        at = lowered.find(topic)
        while at >= 0:
            end = at + len(lowered[at : at + _REACH].partition("\n")[0])
            yield at, end
            at = lowered.find(topic, end)


@functools.lru_cache(maxsize=16384)
def _shape(word: str) -> Shape | None:
    stem = word.rstrip("0123456789")
    if stem.endswith("_") and stem.islower() and stem.replace("_", "").isalpha():  # row_12
        return None
    if len(word) < _SHORTEST or re.search(_NEVER, word) or not is_password_like(word):
        return None
    if is_stand_in(word) or (is_place(word) and not has_every_kind(word)):
        return None
    hexadecimal = re.match(r"(?i)(?:0x)?(?:[\da-f]{32}|[\da-f]{8}(?:-[\da-f]{4}){3})", word)
    if hexadecimal or re.fullmatch(r"[A-Za-z\d]{16,}|[A-Z\d]{4,6}(?:-[A-Z\d]{4,6}){3,}", word):
        is_short_hex = not hexadecimal and re.fullmatch(r"(?i)(?:0x)?[\da-f]+", word)
        if not is_short_hex and is_generated(word) and (hexadecimal or is_random(word, 4.1)):
            return "key"
    if re.fullmatch(_OTHER, word) and not (has_every_kind(word) and word[0] != "$"):
        return None
    if re.fullmatch(_NAME, word) and not re.search(r"[a-z]\d[a-z]+\d|[a-z]-?\d{4}$", word):
        return None
    is_chosen = re.search(r"\d\d[!@#$%^&*?]*$|\d[!@#$%^&*]|[!@#$%^&*]\d|\d[a-z]+\d", word)
    return "strong" if is_strong(word) and is_chosen else "mixed"


def _is_phrase(word: str) -> bool:
    is_term = re.search("pass|secret|auth|user|config", word) or re.search(_ENGLISH, word)
    return not (is_term or is_stand_in(word) or any(map(is_vocabulary, word.split("-"))))


def _counts(shape: Shape, text: str, start: int, end: int) -> bool:
    """Whether a word of this shape is a credential where it stands."""
    if len(text) <= _LONGEST and text[:start] + text[end:] in ("\n", "\r\n"):  # a file of one word
        return shape != "key" or end - start != 40
    *above, before = text[max(0, start - 2 * _REACH) : start].split("\n")
    before, after = before[-_REACH:], text[end : end + _REACH // 2].partition("\n")[0]
    if (
        after[:1] in ("(", "[")
        or before.endswith(("::", "->", "\\"))
        or is_reference(before[-2:] + "x")
    ):
        return False
    in_address = re.search(r"://\S*$", before)
    in_path = after.startswith("/") or re.search(r"/[\w.@-]+/$", before)
    if (shape != "key") if in_address else in_path:
        return False
    quoted = bool(re.search(r"""["'`](?:\w+:)?$""", before) and re.match(r"""\\?[r"'`]""", after))
    if quoted and re.match(r""". ?(?::|=>)""", after) and not before[:-1].endswith(("= ", "? ")):
        return False  # it names a field
    if shape == "key":
        return _is_unlabelled_key(text[start:end], before, after, quoted)
    if not quoted and _is_code(shape, text[start:end], before, after):
        return False
    if shape == "phrase":
        ends = quoted or not after.strip("\r;") or after.startswith((" -", " |"))
        return ends and not re.search(r"(?i)class|href|name=|\bid=|import|require\(", before)
    if _is_topic(" ".join([*_openers(above, before), before, after])):
        return "(" in before[-3:] or not is_labelled_public(before)
    is_value = quoted or (re.search(r"[ =:>]$", before) and not after.split("</")[0].strip())
    is_given = re.search(_IN_COMMAND, before.rstrip("\"'")) or after.startswith("@")
    return bool((shape == "strong" and is_value) or is_given) and not is_labelled_public(before)


def _is_topic(text: str) -> bool:
    return bool(re.search(_TOPIC, text.lower())) or any(word in text for word in _FOREIGN_TOPICS)


def _is_unlabelled_key(word: str, before: str, after: str, quoted: bool) -> bool:
    if is_labelled_public(before):
        return "hook" in before[-20:].lower()
    if address := re.search(r"://([^\s/]*)(\S*)$", before):
        if before.endswith("=") and "?" in address[2]:
            return not re.search(_DIGEST, before[-12:])
        return not (re.search(_PUBLIC_SITE, address[1]) or re.search("commit|blob|tree", before))
    if re.search(_DIGEST, f"{before[-80:]} {after[:30]}".lower()) and not re.search(_ADDED, before):
        return False
    if quoted or re.search(r"(?:[=>]|[\w\"']: +|\s--?[A-Za-z][\w-]* |^[\d+ ]*- )$", before):
        return True
    # In prose, forty digits are a commit; and a checksum comes before its file.
    is_topic = _is_topic(f"{before} {after}") or after.startswith("@")
    in_prose = before.endswith(" ") and len(word) != 40 and not after.startswith(("  ", " *"))
    in_prose = in_prose or (is_topic and not before.endswith("/"))
    return in_prose and not _is_code("key", word, before, after)


def _is_code(shape: Shape, word: str, before: str, after: str) -> bool:
    """Whether a word without quotes may be a variable, a type or an expression."""
    if re.search(_COMMENT, before) or re.search(r"\w@\w|\d[#!$]\w|\w[#!$]\d", word):
        return False
    if before.count('"') % 2 or before.count("'") % 2:  # in a string, only a field is
        return before.endswith("{") and after.startswith("}") and not before.endswith("={")
    is_setting = re.fullmatch(r"[\d+ ]*[\w.-]+ = (?:\[\[|q\()?", before) and not after.strip("])\r")
    if is_setting and shape == "strong" and re.fullmatch(r"[A-Z]?\w+\d\d!?", word):
        return False
    is_member = re.match(r"[A-Za-z_]\w*\.[A-Za-z_]", word)
    return bool(is_member or re.search(_CODE, f"{before}x{after.rstrip(';')}"))


def _openers(above: list[str], line: str) -> list[str]:
    """The lines just above that this one continues, as an item, a field or an argument."""
    goes_on = re.match(r"[\d+]*[ \t-]*(?:\W*(?i:\w*value|default|send)\b|\W*$)", line)
    opened = above and above[-1].rstrip().endswith((":", "|", "=", "\\", "[", "(", "{"))
    return above[-2:] if goes_on or opened else []
