"""Literals given to a name that speaks of a credential, in code, settings and markup."""

import functools
import re
from collections.abc import Iterator
from typing import Literal

from codejury.domain.secrets.secret import Certainty, Secret
from codejury.domain.secrets.values import (
    VOCABULARY,
    is_generated,
    is_noise,
    is_password_like,
    is_place,
    is_reference,
    is_sequence,
    is_stand_in,
    is_strong,
    words_of,
)

# What a name says of its value. A password or secret may be plain words; a token has digits in
# it; and most keys are a mapping's, so only a generated one counts.
Promise = Literal["password", "secret", "token", "key"]

_ENDINGS: dict[str, Promise] = {
    **dict.fromkeys(("password", "passwd", "passphrase", "passcode", "pass"), "password"),
    **dict.fromkeys(("pwd", "pw", "psk", "mnemonic", "seed_phrase"), "password"),
    **dict.fromkeys(("passwort", "kennwort", "wachtwoord", "senha", "contrasena"), "password"),
    **dict.fromkeys(("secret", "credential", "credentials", "pepper"), "secret"),
    **dict.fromkeys(("token", "auth", "authorization", "salt"), "token"),
    "key": "key",
}
_STEMS = [name for name in _ENDINGS if not name.startswith(tuple(set(_ENDINGS) - {name}))]
_SECRET_KEYS = (
    r"(?:api|access|secret|priv(?:ate)?|auth|sign(?:ing)?|encrypt(?:ion)?|master|account|app|jwt"
    r"|client|licen[cs]e|shared|hmac|aes)[_.-]?$"
)
_PUBLIC_KEYS = (
    r"(?:pub(?:lic|lishable)?|site|sort|cache|primary|foreign|partition|row|idempotency|object"
    r"|storage|host|page|csrf|publickey)[_.-]?$"
)
_NOT_PASSWORDS = r"(?:by|com|sur|tres|over|under|proxy_|cgi_|render_?|first_?|second_?|high|low)$"
# Words after which a name still means the credential itself.
_SUFFIX = (
    r"(?:[_.-]?(?:base|value|val|data|b64|hex|str|string|raw|plain|text|default|prod|production"
    r"|primary|replica|admin|root|eu|us|ro|rw|qa|live|dev|test|staging|old|new|\d+)){0,2}"
)
_QUOTE = r"""\\?["'`]"""
_TYPE = r"(?:\[\d*\]|\??: ?[\w&*.\[\]<>|?', ]{1,40}?| as \w+| \*?(?:string|\[\]byte)| \{[\w; ]+\})"
_CALLED = r"(?:(?:new )?[\w.:\[\]]{1,40}\((?:default ?= ?)?|convertto-securestring |\(\s{1,40})"
_FIELD = r"[\d+]*[ \t]+\w+: [^\n]*\n"  # of a parameter in YAML, such as its type
# What may stand between a name and a literal that is its value.
_LINKS = {
    "assigned": rf"(?:{_QUOTE}\]?|\])?(?:{_TYPE}?[ \t]{{0,40}}[:?|]{{0,2}}={{1,3}}>?"
    r"|[ \t]{0,40}(?:!==?|:|<-))[ \t]{0,40}",
    "default": rf"{_QUOTE}?[\])]?(?: ?(?:\|\||\?\?|\?:|or|\{{) ?|\.\w*(?:_or|orelse|default)\w*\("
    r"| ?\| ?default[( ])|:-",
    "argument": rf"{_QUOTE},\s{{0,40}}(?:default ?[=:] ?)?",
    "paired": rf"{_QUOTE}?(?:[ ,]|,?\r?\n|:? \{{\r?\n(?:[^\n{{}}]*\n){{0,4}}?"
    rf"|:\r?\n(?:{_FIELD}){{0,4}}?)[\s+]{{0,40}}"
    rf"{_QUOTE}?(?:value|default){_QUOTE}? {{0,20}}[:=] ?",
    "element": rf"{_QUOTE}>\s{{0,40}}<value>|{_QUOTE}?>(?:<!\[cdata\[)?"
    r"|</\w+>\s{0,40}<(?:string|value)>",
    "block": r": [|>][+-]?\r?\n[ \t]{1,40}",
    "called": r"\(",
    "spaced": r"[ \t]{1,40}(?:is:? |0 )?",
}
_PREFIX = r"(?:[bru@l]|u8)?"
_QUOTED = _PREFIX + r"""(\\?"{3}|\\?["'`])((?:\\[^"'\n]|[^\\\n]){3,8000}?)\1"""
_BARE = r"""[^\s"'`]{4,300}"""  # enough to judge by
_TAKES_DEFAULT = r"""(?:env|get|fetch|define|set|put|add|config|var|flag\.)\w*\(\s*["'][\w.-]*$"""
_BEFORE_SPACE = (
    r"(?:(?:^|\n)[\d+ \t]*(?:env |arg |(?:setx?(?: -\w+)?|setenv|\w+_param) \w+_|require|master"
    r"|auth_)|\s--|login \S+ )[\w-]*$"
)
_PASSWORD_WORDS = (
    "passw?or|kennwort|wachtwoord|senha|heslo|salasana|parol|lozinka|geslo|sandi|contrasen"
    "|contrasinal|adgangskode|pasahitza|palavra-passe"
)
_PASSWORD_LABEL = (
    rf"(?i)pass|pwd|{_PASSWORD_WORDS}|[^\x00-\x7f]"
    r"|\b(?:is|are|the|your|must|not|to|be|of|for|a|an|or|and|enter|no|invalid|wrong)\b"
)
_EXPRESSION = r"[*&!@$(.]*[A-Za-z_]\w*(?:(?:[?!]?\.|->|::)[\w$]+)*(?:(?:!|::)?[(\[<{].*|[!?:]?)"

_NAME = f"(?:{'|'.join(_ENDINGS)})"
SIGNS = (
    # A quoted value, or one without quotes that is not plainly code.
    rf"(?i:{_NAME}{_SUFFIX}(?:(?:{'|'.join(_LINKS.values())}){_CALLED}?{_PREFIX}{_QUOTE}[^\n]{{4}}"
    rf"|(?:{'|'.join(_LINKS[how] for how in ('assigned', 'paired', 'element', 'block'))}|:-)"
    r"""(?:[\w.]*[^\w\s.,()\[\]:"']|[\w.]*\d|[\w.]{4,}(?:\r?\n|$|[ ;&}"']))))""",
    rf"(?i:{_NAME} +(?:is:? |0 |[a-z]{{12}}|\S*\d))",
    r"(?i:(?:env |arg |setx? (?:-\w+ )?|_param |--|require|master|auth_|login \S+ )"
    rf"[\w-]*{_NAME}\w* )",
)


def by_name(text: str, lowered: str) -> Iterator[Secret]:
    """`lowered` is the text in lower-case ASCII, with the same offsets."""
    for stem in _STEMS:
        reached = 0
        for name in _names(stem, lowered):
            # Several may fit, such as `:` and `:-`.
            links = {how: at for how, link in _links() if (at := link.match(lowered, name.end()))}
            if name.start() < reached or not links:
                continue
            promise = _promise(name[1], lowered[max(0, name.start() - 20) : name.start()])
            for how, link in links.items():
                for secret in (
                    _value(text, lowered, name, promise, how, link.end()) if promise else ()
                ):
                    reached = secret.end
                    yield secret


def _names(stem: str, lowered: str) -> Iterator[re.Match[str]]:
    at = lowered.find(stem)
    while at >= 0:
        if name := re.compile(rf"({_NAME}){_SUFFIX}(?![a-z_])").match(lowered, at):
            yield name
        at = lowered.find(stem, name.end() if name else at + 1)


@functools.cache
def _links() -> list[tuple[str, re.Pattern[str]]]:
    return [(how, re.compile(link)) for how, link in _LINKS.items()]


def _promise(ending: str, before: str) -> Promise | None:
    promise = _ENDINGS[ending]
    if promise in ("key", "token") and re.search(_PUBLIC_KEYS, before[-14:]):
        return None
    if promise in ("key", "token") and re.search(_SECRET_KEYS, before[-14:]):
        return "secret"
    return None if ending == "pass" and re.search(_NOT_PASSWORDS, before[-8:]) else promise


def _value(
    text: str, lowered: str, name: re.Match[str], promise: Promise, how: str, at: int
) -> Iterator[Secret]:
    before = lowered[max(0, name.start() - 60) : name.start()]
    called = how == "assigned" and re.compile(_CALLED).match(lowered, at)
    quoted = re.compile(_QUOTED, re.IGNORECASE).match(text, called.end() if called else at)
    if quoted and is_noise(quoted[2]):  # it may hold what looks like a template or a string's end
        yield Secret("credential", *quoted.span(2), "doubtful")
        return
    if quoted and quoted[2][0] not in "\"'`":
        start, end = quoted.span(2)
        if re.search(r"^[\s,;.)+]|[\s,(+]$", quoted[2]):  # between two strings, not inside one
            return
        words_count = how in ("assigned", "default", "paired") and not called
        words_count |= bool(called and re.search(r"^\(|str|bytes?\(|some", called[0]))
        words_count |= how == "argument" and bool(re.search(_TAKES_DEFAULT, before))
        words_count |= how == "called" and bool(re.search(r"(?:set|with|\.)_?$", before))
        words_count |= how == "spaced" and (promise == "password" or text[at - 2].isupper())
    elif span := _bare(text, name, before, how, at):
        (start, end), words_count = span, True
    else:
        return
    value = text[start:end]
    if certainty := _judge(promise, value, before + name[1], words_count):
        if not quoted and (more := re.compile(r"(?<=\S{300})[\w+/=.-]+").match(text, end)):
            end = more.end()
        is_aws = len(value) == 40 and re.search(r"secret_?access_?$|aws_?secret_?$", before)
        if is_aws and certainty == "likely":
            yield Secret("AWS secret key", start, end, "certain")
        else:
            yield Secret(
                "password" if promise == "password" else "credential", start, end, certainty
            )


def _bare(text: str, name: re.Match[str], before: str, how: str, at: int) -> tuple[int, int] | None:
    """The span of a value without quotes, unless it reads as code."""
    link = text[name.end() : at]
    if how in ("argument", "called") or (how == "default" and link != ":-"):
        return None
    if not (found := re.compile(_BARE).match(text, at)):
        return None
    ends = r"[;&](?=[A-Za-z_]{3,}(?:=|$))|&amp;|</|\]\]>|\\[nr]|[,;)}\]\\]+$"
    value = re.split(ends, found[0], maxsplit=1)[0]
    after = text[at + len(value) : at + len(value) + 3]
    if how == "spaced" and not re.search(_BEFORE_SPACE, before):
        # Prose, or a line of settings that is a name and its value.
        is_setting = re.search(r"(?:^|\n)[\d+ \t]*\w*$", before) and not after[:1].strip("\r\n")
        chosen = is_password_like(value) and "(" not in value and (is_setting or link.strip())
        if not chosen and not (is_setting and re.fullmatch("[a-z]{12,}", value)):
            return None
    if how == "element" and ("<" in value or not after.startswith(("</", "]]>"))):
        return None
    if (how == "assigned" and link == ":" and value[:1] in "-?:") or len(value) < 4:
        return None
    # Settings, commands and markup hold no names of variables, as code does.
    shouted = text[name.start() : name.end()].isupper()
    in_settings = how != "assigned" or bool(
        (shouted and link in ("=", ": ") and not after.startswith(","))
        or (link == "=" and re.search(r"(?:^|\n|[;?&]|-d|--)[\w.-]*$", before) and after[:1] != ",")
        or (link == "=" and re.search(r" (?:[\w-]+\.){2,}$", before) and after[:1] != ",")
        or (link == ":" and re.search(r"\$\{[\w.-]*$", before))
    )
    if re.fullmatch(_EXPRESSION, value) and _is_code(value, in_settings, link, after):
        return None
    return (at, at + len(value)) if re.match(r"[^(\[{]", value) or is_generated(value) else None


def _is_code(value: str, in_settings: bool, link: str, after: str) -> bool:
    head = re.split(r"[(\[<{]", value)[0]
    if is_generated(head.rpartition(".")[2]) or (is_generated(head) and re.search(r"\d.*\d", head)):
        return False
    if head != value and is_strong(value) and re.search("[@#$%^]", value):
        return False
    if head != value or "::" in value or "->" in value or value[0] in "*&!$@(.":
        return True
    if "." in value:
        return not (in_settings and re.search(r"\d[\dA-Za-z]", value) and is_strong(value))
    words = set(words_of(value))
    if is_password_like(value):
        if in_settings or re.search(r"\d\d!?$|\d[a-z]+\d|[a-z]\d[a-z]", value):
            return False
        return len(value) < 7 or after[:1] in (",", ";", ")") or not VOCABULARY.isdisjoint(words)
    if value.isupper() or not VOCABULARY.isdisjoint(words):
        return True
    # A long run of small letters that ends its line is seldom a variable.
    ends_line = not after[:1].strip("\r\n") or after.startswith((" #", "  #"))
    shortest = 8 if link == ": " and not re.search("pw|pass", value) else 12
    return not in_settings and not (ends_line and re.fullmatch(f"[a-z]{{{shortest},}}", value))


def _judge(promise: Promise, value: str, name: str, words_count: bool) -> Certainty | None:
    """`words_count` where the value can be nothing but the credential, so even plain words are."""
    if is_reference(value) or is_place(value):
        return None
    if is_generated(value):
        made_up = is_sequence(value) or is_stand_in(value)
        # A hash of a password, such as `$2b$12$…`, opens nothing.
        return "doubtful" if made_up or promise == "key" or value[0] == "$" else "likely"
    if promise == "key" or is_stand_in(value) or re.fullmatch(r"[A-Z][A-Z\d]*(_[A-Z\d]+)+", value):
        return None
    if (
        re.fullmatch(r"[a-z_]+\d?", value)
        and set(words_of(value.rstrip("0123456789"))) <= VOCABULARY
    ):
        return None
    if is_password_like(value) and (words_count or not re.fullmatch(r"[A-Za-z_-]+\d", value)):
        return "likely" if promise == "password" and is_strong(value) else "doubtful"
    if promise == "token" or not words_count or len(value) < 5:
        return None
    if set(words_of(value)) <= VOCABULARY.union(words_of(name[-40:])):
        return None
    if (
        " " in value
        or not value.isascii()
        or "\\u" in value
        or re.fullmatch(r"[A-Z][a-z]+[:!?.]", value)
    ):
        is_chosen = re.fullmatch(r"[a-z\d ]+", value) or (
            promise == "password" and re.search(r"[A-Za-z] ?\d", value)
        )
        is_label = re.search(_PASSWORD_LABEL, value) or not is_chosen
        return None if is_label else "doubtful"
    is_translation = re.fullmatch(rf"(?i)(?:\w+-)?(?:{_PASSWORD_WORDS})[a-z]{{0,3}}", value)
    return None if is_translation or not re.search(r"[A-Za-z]|^\d+$", value) else "doubtful"
