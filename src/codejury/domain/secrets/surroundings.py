"""Values that their place gives away: in a URL, a command, a Secret, or a line about logging in."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from codejury.domain.secrets.secret import URL_PASSWORD, Certainty, Secret
from codejury.domain.secrets.values import (
    has_every_kind,
    is_generated,
    is_labelled_public,
    is_password_like,
    is_place,
    is_placeholder,
    is_reference,
    is_sequence,
    is_stand_in,
    is_strong,
)

_URL = r"""://([^\s/:@'"]{0,100})(?::([^\s/'"`]{3,200}|[A-Za-z][^\s'"`]{3,60}))?@([\w.-]*)"""
_LOCAL_HOST = r"(^|\.)(example(\.\w+)?|localhost|local|test|invalid)$|^127\.|^[^.]*$"
_USUAL_PASSWORD = r"([a-z_-]|%20)*(pass|secret|pwd)[a-z_-]*\d{0,3}|PASS(WORD)?|.*:.*"
_ANY = "(?:(?:my|your|some)[_-]?)?"
_NO_HOST = r"(?:^|\.)example(?:\.\w+)?$|\.(?:test|invalid)$|^(?:host(?:name)?|[a-z])$"
_ESCAPED_PASSWORD = r"p\W?[aäá]?\W?s\W?s\W?(?:w[oö]rd)?"
_ARGUMENT = r"""["']?([^\s"']{4,200})"""
_LAST_ARGUMENT = _ARGUMENT + r"""["']?\r?(?:\n|$)"""
_TAKING_USER_AND_PASSWORD = ("login(", "auth=(", "auth(", "credential(", "credentials(")
_SECOND = r"""(?:["'][^"'\n]{1,100}["']|[\w.]+), ?["']([^\s"']{6,200})["']\)"""
_HASHING_A_PASSWORD = (
    "crypt.hash",
    "argon2.hash",
    "password_hash",
    "make_password",
    "hash_password",
)
_HASHED = r"""(?:sync|pw|password)?\(b?["']([^\s"']{6,200})["']"""
# A sign, and the pattern of a command or statement whose last group is a password.
_COMMANDS = (
    ("curl", r"""\s(?:-u ?|--user[ =]|--proxy-user )["']?[^\s:"']{0,100}:([^\s"']{4,200})"""),
    ("mysql", r"mysql\w* (?:[^\n]{0,200}? )?-p" + _ARGUMENT),
    ("sshpass", r"sshpass -p ?" + _ARGUMENT),
    ("login ", r"login (?:[^\n]{0,200}? )?-p " + _ARGUMENT),
    ("mongo", r"mongo\w* (?:[^\n]{0,200}? )?-u \S+ -p " + _ARGUMENT),
    ("redis-cli", r"redis-cli (?:[^\n]{0,200}? )?-a " + _ARGUMENT),
    ("sqlcmd", r"sqlcmd (?:[^\n]{0,200}? )?-p " + _ARGUMENT),
    ("ldap", r"ldap\w+ (?:[^\n]{0,200}? )?-w " + _ARGUMENT),
    ("bindpw", r"bindpw[ \t]+" + _LAST_ARGUMENT),
    ("rootpw", r"rootpw[ \t]+(?:--plaintext )?" + _LAST_ARGUMENT),
    *((call, re.escape(call) + r"[^\s,()]{1,100}, ?" + _SECOND) for call in ("ftp(", "ftp_tls(")),
    ("htpasswd", r"htpasswd -\w*b\w* (?:\S+ ){1,2}" + _LAST_ARGUMENT),
    ("chpasswd", r""":([^\s"':]{4,200})["']? ?\| ?(?:sudo )?chpasswd"""),
    ("-stdin", r"echo " + _ARGUMENT + r"""["']? ?\|[^\n]{0,200}-stdin"""),
    ("storepass", r"-(?:store|key)pass " + _ARGUMENT),
    ("identified ", r"""identified (?:with \w+ )?by ["']([^\s"']{4,200})"""),
    ("identified ", r"""user \w+ identified by ([^\s"';]{4,200})"""),
    ("-securestring", r"""convertto-securestring (?:-string )?["']([^\s"']{4,200})"""),
    ("pass:", r"-pass\w* pass:" + _ARGUMENT),
    ("smbclient", r"smbclient [^\n]{0,200}?-u ?\S{1,100}%" + _ARGUMENT),
    ("--from-literal", r"secret [^\n]{0,300}--from-literal[= ][\w.-]+=" + _ARGUMENT),
    *((call, re.escape(call) + _SECOND) for call in _TAKING_USER_AND_PASSWORD),
    *((call, call + _HASHED) for call in _HASHING_A_PASSWORD),
    ("sqlplus", r"sqlplus (?:-\w+ )*\w+/([^\s@]{4,200})"),
    ("net use", r"net (?:user \S+|use [^\n]{0,200}/user:\S+) (?!/)" + _ARGUMENT),
    ("community ", r"(?:snmp-server |r[ow])community " + _ARGUMENT),
    ("decode(", r"""64_?decode\(b?["']([\w+/]{10,200}=*)["']"""),
    ("| base64 -d", r"""echo (?:-n )?["']?([\w+/]{10,200}=*)["']? \| base64 -d"""),
    ("@tcp(", r""":([^\s"':]{4,200})@tcp\("""),
    ("jdbc:oracle", r"""jdbc:oracle:\w+:\w+/([^\s"']{4,200})@"""),
)
_TOPICS = (
    *("pass", "pw", "secret", "token", "key", "cred", "auth", "login", "connect", "bearer", "sig"),
    *("hmac", "cipher", "crypt", "salt", "jwt", "session", "cookie", "hook", "licen", "client("),
    *(
        "dsn",
        "pdo(",
        "mysql",
        "smtp",
        "twilio",
        "bind",
        "otp",
        "_pat",
        "seed",
        "net use",
        "openssl",
    ),
)
_LOGINS = r"pass(?:w|ph)|pwd|cred|auth(?!or)|login|connect|pdo\(|mysqli|bind_?s?\("
# A line, and those that hold the rest of its arguments.
_CONTINUED = (
    r"[^\n]*(?:(?:(?<=[(,=:\[])|(?<=[(,=:\[]\r))\n[ \t]*"
    r"""(?:(?!"[^"\n]*" ?:|'[^'\n]*' ?[:=])["'`][^\n]*|[\w.]+,\r?)|\nvalues[^\n]*){0,3}"""
)
_DIGIT_IN_WORD = r"[a-z]\d|\d[a-z!@#$%^&*]|[a-z][!@#$%^&*]\w"
_LITERAL = r"""(["'`])([^\s"'`]{7,2000})\1|(\w[\w+/~.%-]{15,2000}+={0,2})(?![(\[])"""
_GIVEN_TO_PASSWORD = (
    r"(?:passw(?!\w*(?:field|selector|input))|secret|cred)"
    r"""[\w"' ]{0,30}(?:= ?\{\W\w+\W)?[:=] ?\W$"""
)
_BARE_PASSWORD = r"(?<=[ :=,|])[\w-]{1,30}[!@#$%][\w!@#$%&*^-]{0,30}(?=[ ,|\r\n]|$)"
_NOT_A_CREDENTIAL = r"(?:sort|cache|primary|foreign|public|idempotency)_?key|checksum|keyserver"
_SECRET_DATA = r"(?m)^(?:data|stringData):[ \t]*\r?\n((?:[ \t]+[^\n]*\n?)+)"
KUBERNETES_SECRET = "kind: Secret"

_TOPIC = "|".join(map(re.escape, _TOPICS))
SIGNS = (
    _URL,
    "(?i:{})".format("|".join(re.escape(sign) for sign, _ in _COMMANDS)),
    rf"(?i:(?:{_TOPIC})(?:.*[(,=:\[]\r?\n){{0,3}}(?:.*\nvalues)?.*(?:{_DIGIT_IN_WORD}))",
    rf"(?i:(?:{_DIGIT_IN_WORD}).*(?:{_TOPIC}))",
)


def by_surroundings(text: str, lowered: str) -> Iterator[Secret]:
    """`lowered` is the text in lower-case ASCII, with the same offsets."""
    if "://" in text and "@" in text:
        yield from _in_urls(text)
    for sign, pattern in _COMMANDS:
        for match in re.finditer(pattern, lowered) if sign in lowered else ():
            start, end = match.span(1)
            value = text[start:end]
            if not (is_stand_in(value) or re.search(r"^[$<-]|^\d+$|^(?i:pass(word)?)$", value)):
                yield Secret("password", start, end, "likely" if is_strong(value) else "doubtful")
    if KUBERNETES_SECRET in text:
        yield from _in_kubernetes_secrets(text)
    yield from _near_topics(text, lowered)


def _in_urls(text: str) -> Iterator[Secret]:
    for match in re.finditer(_URL, text):
        user, password, host = match.groups()
        if is_generated(user) and not is_reference(user):
            yield Secret("token in a URL", *match.span(1), "doubtful")
        if password and not (is_reference(password) or _is_illustration(user, password, host)):
            yield Secret(URL_PASSWORD, *match.span(2), _of_url_password(user, password, host))


def _is_illustration(user: str, password: str, host: str) -> bool:
    """As manuals write one, with each part named for what it is."""
    if re.search(_NO_HOST, host):  # tests of escaping put a sign or an accent into the word
        plain = unquote(password)
        if len(plain) < 4 or is_placeholder(plain) or re.fullmatch(_ESCAPED_PASSWORD, plain):
            return True
    if not re.fullmatch(rf"(?i){_ANY}(?:pass(?:word|wd)?|pwd?|secret|token|bar)", password):
        return False
    is_nobody = re.fullmatch(rf"(?i){_ANY}(?:user(?:name)?|name|login|me|foo)", user)
    return bool(is_nobody or re.search(rf"{_NO_HOST}|^localhost$", host))


def _of_url_password(user: str, password: str, host: str) -> Certainty:
    if is_stand_in(password) or is_sequence(password):
        return "doubtful"
    is_local = re.search(_LOCAL_HOST, host)
    if is_generated(password):
        return "likely" if is_local else "certain"
    made_up = password == user or len(password) < 7 or re.fullmatch(_USUAL_PASSWORD, password)
    return "doubtful" if made_up or (is_local and not is_strong(password)) else "likely"


def _in_kubernetes_secrets(text: str) -> Iterator[Secret]:
    """Every value is one, whatever its key."""
    at = 0
    for document in text.split("\n---"):
        is_secret = re.search(rf"(?m)^{KUBERNETES_SECRET}\s*$", document)
        for data in re.finditer(_SECRET_DATA, document) if is_secret else ():
            pairs = re.compile(r"""(?m)^[ \t]+[\w.-]+: +["']?([^\s"'][^\n"']{2,}[^\s"'])""")
            for pair in pairs.finditer(document, *data.span(1)):
                if not is_stand_in(pair[1]):
                    yield Secret("credential", at + pair.start(1), at + pair.end(1), "doubtful")
        at += len(document) + len("\n---")


def _near_topics(text: str, lowered: str) -> Iterator[Secret]:
    """Generated values anywhere in a statement about credentials, and passwords in a login."""
    starts = set()
    for topic in _TOPICS:
        at = lowered.find(topic)
        while at >= 0:
            starts.add(lowered.rfind("\n", 0, at) + 1)
            at = lowered.find(topic, lowered.find("\n", at) % (len(lowered) + 1))
    for start in starts:
        statement = re.compile(_CONTINUED).match(lowered, start)
        if statement and re.search(_DIGIT_IN_WORD, statement[0]):
            yield from _literals(text, lowered, start, *statement.span())
            for word in re.compile(_BARE_PASSWORD).finditer(text, *statement.span()):
                if has_every_kind(word[0]) and not re.fullmatch(r"[a-z]\w+%\d", word[0]):
                    yield Secret("password", *word.span(), "doubtful")


def _literals(text: str, lowered: str, start: int, first: int, last: int) -> Iterator[Secret]:
    """Those from `first` to `last`, in the statement that begins at `start`."""
    for match in re.compile(_LITERAL, re.ASCII).finditer(text, first, last):
        group = 2 if match[1] else 3
        at, value = match.start(group), match[group]
        if group == 2 and (is_place(value) or re.search(r"\w=\w", value)):
            yield from _literals(text, lowered, start, at, match.end(group))
            continue
        # A long line, such as minified code, is many statements.
        near = lowered[max(start, at - 300) : at]
        around = near + " " + lowered[match.end() : match.end() + 80].partition("\n")[0]
        if is_generated(value):
            counts = any(topic in around for topic in _TOPICS)
            counts = counts and not re.search(_NOT_A_CREDENTIAL, near)
            if group == 3 and "/" in value and near.endswith("//"):  # an address: only a hook's
                counts = "hook" in around + value
                at += value.index("/") + 1
        else:
            is_argument = group == 2 and re.search(r",\s*\W$", near) and re.search(_LOGINS, near)
            is_argument = is_argument or (group == 2 and re.search(_GIVEN_TO_PASSWORD, near))
            is_name = re.fullmatch(
                r"[a-z_]+_\w+|[a-z]+(?:-[a-z]+)*-\d+[a-z]?|\w+[(\[].*|password\d", value
            )
            counts = bool(is_argument) and is_password_like(value) and not is_name
        if counts and not (is_reference(value) or is_labelled_public(text[max(0, at - 40) : at])):
            yield Secret("credential", at, match.end(group), "doubtful")
