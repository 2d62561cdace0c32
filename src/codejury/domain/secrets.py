"""Recognising credentials in text, and telling real ones from stand-ins."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

MASK_PREFIX = "MASKED_SECRET_"
PRIVATE_KEY = "private key"

# All three are masked. A certain secret is reported anywhere, a likely one outside tests and
# documentation, and a doubtful one never.
Certainty = Literal["certain", "likely", "doubtful"]


class Secret(Struct, frozen=True):
    kind: str
    start: int
    end: int  # on the same line as `start`
    certainty: Certainty


# Kind, prefixes, and what follows. A pattern is compiled only for text that holds its prefix.
_TOKENS: tuple[tuple[str, str, str], ...] = (
    ("Anthropic API key", "sk-ant-", r"[\w-]{20,}"),
    ("OpenRouter API key", "sk-or-", r"[\w-]{20,}"),
    ("OpenAI API key", "sk-proj- sk-svcacct- sk-admin-", r"[\w-]{20,}"),
    ("API key", "sk-", r"(?:[a-z]{2,8}-)?[A-Za-z0-9]{20}[\w-]*"),
    ("Groq API key", "gsk_", r"[A-Za-z0-9]{20,}"),
    ("API key", "xai- pplx- csk- nvapi- tvly- r8_", r"[A-Za-z0-9]{30}[\w-]*"),
    ("Hugging Face token", "hf_", r"[A-Za-z0-9]{30,}"),
    ("AWS access key", "AKIA ASIA", r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("Google API key", "AIza", r"[\w-]{35}(?![\w-])"),
    ("Google OAuth secret", "GOCSPX- ya29.", r"[\w-]{24,}"),
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"[A-Za-z0-9]{20,}"),
    ("GitHub token", "github_pat_", r"[A-Za-z0-9]{20}\w*"),
    ("GitLab token", "glpat- glrt- gldt- glptt-", r"[\w-]{20,}(?:\.\w\w\.\w{9})?"),
    ("Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xapp-", r"\d[A-Za-z0-9-]{18,}"),
    ("Slack webhook", "hooks.slack.com/services/", r"T\w+/B\w+/\w{20,}"),
    ("Discord webhook", "discord.com/api/webhooks/", r"\d+/[\w-]{40,}"),
    ("Stripe key", "sk_live_ rk_live_ sk_test_ whsec_", r"[A-Za-z0-9]{20,}"),
    ("SendGrid key", "SG.", r"[\w-]{22}\.[\w-]{43}"),
    ("npm token", "npm_", r"[A-Za-z0-9]{36}"),
    ("PyPI token", "pypi-AgE", r"[\w-]{50,}"),
    ("Docker token", "dckr_pat_", r"[\w-]{27,}"),
    ("DigitalOcean token", "dop_v1_ doo_v1_", r"[a-f0-9]{64}"),
    ("Shopify token", "shpat_ shpss_ shpca_", r"[a-fA-F0-9]{32}"),
    ("Atlassian token", "ATATT3", r"[\w=-]{50,}"),
    ("Vault token", "hvs.", r"[A-Za-z0-9]{20}[\w-]{4,}"),
    ("Linear key", "lin_api_", r"[A-Za-z0-9]{40}"),
    ("age secret key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{58}"),
)
_SHORTEST_TOKEN = 20  # of those above, its prefix included
# Kind, a sign that the text may hold one, and a pattern whose group is the secret.
_IN_CONTEXT: tuple[tuple[str, str, str], ...] = (
    ("JSON web token", "eyJ", r"(eyJ(?<![\w-]eyJ)[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,})"),
    ("Telegram bot token", ":AA", r":(?<=\d{8}:)(AA[\w-]{32,})"),
    ("bearer token", "Bearer ", r"Bearer ([\w.~+/-]{20,}=*)"),
    ("HTTP password", "Basic ", r"Basic ([A-Za-z0-9+/]{16,}=*)"),
)
_URL_PASSWORD = r"""://([^\s/:@'"]{0,100}):([^\s/'"`]{3,200})@([\w.-]*)"""
_NAMES = ("password", "passwd", "passphrase", "pwd", "_pass", "secret", "token", "key")
_NAME_END = r"""(?:_?(?:base|value|prod|live|\d+))?\\?["']?\]?"""
_ASSIGNS = r"(?:: ?[\w&]{1,12} ?=|[ \t]{0,40}(?::=|=>|:|!?={1,3}))[ \t]{0,40}"
_VALUE = r"""(?:[bru]?\\?(["'`])([^\s"'`\\]{6,2000})\\?\1|([^\s"'`\\,;&(){}<>\[\]]{6,2000}+)(?![^\s"';&]))"""  # noqa: E501
_SECRET_KEY_NAME = r"(?:api|access|secret|private|auth|signing|encryption|master|account)[_.-]?$"
_IDENTIFIER = r"[*!@$]?[A-Za-z_][A-Za-z_.:-]{0,80}\d{0,3}([._][\w.]*)?|\w*(Key|Token|Secret)s?"
_AWS_SECRET = "AWS secret key"
_LOCAL_HOST = r"(^|\.)(example(\.\w+)?|localhost|test|invalid)$|^127\.|^[^.]*$"
_USUAL_PASSWORD = r"([a-z_-]|%20)*(pass|secret|pwd)[a-z_-]*\d{0,3}|PASS(WORD)?|.*:.*"
_NOT_A_PASSWORD = r"(?i)pass|pwd|^(string|required|optional|hidden)$|[^\x00-\x7f]"
_STAND_IN_WORDS = (
    "example|sample|dummy|fake|placeholder|redacted|change[_-]?(?:me|this|it)|replace|your|"
    "insert|xxxx|notreal|not[_-]a[_-]|foobar"
)
# From jwt.io and RFC 7617, and so in countless manuals.
_FAMOUS = "eyJzdWIiOiIxMjM0NTY3ODkw|eyJzb21lIjoicGF5bG9hZCJ9|QWxhZGRpbjpvcGVuIHNlc2FtZQ"
_SEQUENCES = ("abcdef", "123456", "qwerty", "a1b2c3", "deadbeef")
_KEY_HEADER = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = "[A-Za-z0-9+/]"
_LONGEST_KEY = 16_000

_KEY_FILES = (".pem", ".key", ".p12", ".pfx", ".p8", ".jks", ".keystore", ".ppk")
_CREDENTIAL_FILES = {
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"),
    *(".netrc", ".pgpass", ".pypirc", ".git-credentials"),
}
_NOT_ENV_FILES = {
    *("example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema", "md"),
    *("py", "js", "mjs", "cjs", "ts", "sh", "php", "rb", "go"),
}


def is_env_file(path: str) -> bool:
    """`.env` and its kin, but not a template of one or code that is named like one."""
    parts = path.rpartition("/")[2].lower().split(".")
    named = parts[:2] == ["", "env"] or (len(parts) > 1 and parts[-1] == "env")
    return named and not _NOT_ENV_FILES.intersection(parts)


def is_secret_file(path: str) -> bool:
    """Whether a file is of a kind that is checked locally and never sent anywhere."""
    name = path.rpartition("/")[2].lower()
    return (
        name in _CREDENTIAL_FILES
        or name.endswith(_KEY_FILES)
        or ("env" in name and is_env_file(name))
    )


def find_secrets(text: str) -> list[Secret]:
    """Everything that may be a credential, in order and without overlaps."""
    long_words = [word for word in text.split() if len(word) >= _SHORTEST_TOKEN]
    found = [*_private_keys(text), *_tokens(text, " ".join(long_words)), *_url_passwords(text)]
    found += _assignments(text)
    if any(len(word) >= 64 and re.search(_BASE64 + "{64}", word) for word in long_words):
        found += _key_lines(text)
    secrets: list[Secret] = []
    for secret in sorted(found, key=lambda s: s.start):  # stable: the more exact kind wins
        if MASK_PREFIX in text[secret.start : secret.end]:
            continue
        if secrets and secret.start < secrets[-1].end:
            first = secrets.pop()
            best = secret if secret.certainty == "certain" != first.certainty else first
            secret = Secret(best.kind, first.start, max(first.end, secret.end), best.certainty)
        secrets.append(secret)
    return secrets


def signs() -> str:
    """An RE2 pattern that matches any text with a secret, to pass over the rest quickly."""
    prefixes = "|".join(re.escape(prefix) for _, known, _ in _TOKENS for prefix in known.split())
    names = "|".join(_SECRET_KEY_NAME[:-1] + name if name == "key" else name for name in _NAMES)
    assigned = rf"""(?i:(?:{names}){_NAME_END}{_ASSIGNS})(?:[bru]?\\?["'`])?[^\s"'`]{{6}}"""
    marks = [re.escape(sign) for _, sign, _ in _IN_CONTEXT]
    tokens, key_line = rf"(?:{prefixes})[\w/-]{{16}}", _BASE64 + "{64}"
    return "|".join([tokens, assigned, key_line, "PRIVATE KEY", _URL_PASSWORD, *marks])


def is_stand_in(value: str) -> bool:
    """Whether a value is plainly there to be replaced, or is filled in from elsewhere."""
    words = f"{_STAND_IN_WORDS}|{_STAND_IN_WORDS.upper()}|Example|Dummy|Fake|Your|{_FAMOUS}"
    return bool(re.search(words, value)) or _is_reference(value) or len(set(value)) < 5


def _is_reference(value: str) -> bool:
    reference = r"[$%#]?\{.*\}|\$\(|%\(|^%\w+%?$|^\$[A-Za-z_]+$|^\$[A-Z_0-9]+$|^[<\[]|\*\*\*|\.\.\."
    return re.search(reference, value) is not None


def _is_sequence(value: str) -> bool:
    lowered = value.lower()
    return any(sequence in lowered for sequence in _SEQUENCES)


def _looks_random(value: str) -> bool:
    """Generated text switches between letters, digits and cases far more often than words do."""
    switches = len(re.findall(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])", value))
    return len(value) >= 16 and switches >= len(value) / 5 and not value.isalpha()


def _looks_like_password(value: str) -> bool:
    """Letters with digits or symbols among them, as opposed to a word, a name or a path."""
    mixed = re.search(r"[A-Za-z]", value) and re.search(r"[0-9!@#$%^&*]", value)
    return len(value) >= 8 and bool(mixed) and not re.search(r"^[/~.^]|://|[(\[]", value)


def _tokens(text: str, long_words: str) -> Iterator[Secret]:
    for kind, prefixes, rest in _TOKENS if long_words else ():
        for prefix in filter(long_words.__contains__, prefixes.split()):
            # Not within a word, though it may follow an escape such as \n or %3D.
            start = re.escape(prefix)
            edge = rf"(?:(?<![A-Za-z0-9]{start})|(?<=\\[nrt]{start})|(?<=%..{start}))"
            for match in re.finditer(f"{start}{edge}({rest})", text, re.ASCII):
                certainty: Certainty = "certain"
                if is_stand_in(match[1]):
                    certainty = "doubtful"
                elif _is_sequence(match[1]) or prefix == "sk_test_":
                    certainty = "likely"
                yield Secret(kind, match.start(), match.end(), certainty)
    for kind, sign, pattern in _IN_CONTEXT:
        for match in re.finditer(pattern, text, re.ASCII) if sign in text else ():
            if _looks_random(match[1]):
                yield Secret(kind, *match.span(1), _unless_stand_in(match[1]))


def _is_strong(value: str) -> bool:
    return _looks_like_password(value) and not (value.islower() or value.isupper())


def _url_passwords(text: str) -> Iterator[Secret]:
    for match in re.finditer(_URL_PASSWORD, text) if "://" in text and "@" in text else ():
        user, password, host = match.groups()
        if _is_reference(password):
            continue
        made_up = password == user or len(password) < 7 or re.fullmatch(_USUAL_PASSWORD, password)
        harmless = made_up or (re.search(_LOCAL_HOST, host) and not _is_strong(password))
        harmless = harmless and not _looks_random(password)
        certainty = "doubtful" if harmless else _unless_stand_in(password)
        yield Secret("password in a URL", *match.span(2), certainty)


def _assignments(text: str) -> Iterator[Secret]:
    """Literals given to names such as `api_key` and `DB_PASSWORD`."""
    # ASCII only, so that offsets hold: lower() can change the length of other text.
    lowered = text.encode("ascii", "replace").lower().decode()
    for name in filter(lowered.__contains__, _NAMES):
        for at in re.finditer(name + _NAME_END + _ASSIGNS, lowered):
            before = lowered[max(0, at.start() - 20) : at.start()]
            if name == "key" and not re.search(_SECRET_KEY_NAME, before):
                continue
            match = re.compile(_VALUE).match(text, at.end())
            if not match or re.search(r"public\w*$", before):
                continue
            group = 2 if match[1] else 3
            value = match[group]
            shell_style = text[at.start() : at.end()].isupper() and at[0].endswith("=")
            is_code = not match[1] and not shell_style and re.fullmatch(_IDENTIFIER, value)
            kind = "password" if name.startswith(("p", "_")) else "credential"
            if len(value) == 40 and re.search(r"secret_?access_?$|aws_?secret_?$", before):
                kind = _AWS_SECRET
            if not is_code and (certainty := _judge_value(kind, value, quoted=bool(match[1]))):
                yield Secret(kind, *match.span(group), certainty)


def _judge_value(kind: str, value: str, quoted: bool) -> Certainty | None:
    if _is_reference(value) or (kind != _AWS_SECRET and re.search(r"^[/~.][a-z.]*/|://", value)):
        return None
    if _looks_random(value):
        if _is_sequence(value) or is_stand_in(value):
            return "doubtful"
        return "certain" if kind == _AWS_SECRET else "likely"
    if kind == "password" and _is_strong(value):
        return _unless_stand_in(value)
    if kind != "password":
        return "doubtful" if _looks_like_password(value) and re.search(r"\d", value) else None
    is_word = quoted and not re.search(_NOT_A_PASSWORD, value)
    return "doubtful" if is_word or _looks_like_password(value) else None


def _unless_stand_in(value: str) -> Certainty:
    return "doubtful" if is_stand_in(value) else "likely"


def _private_keys(text: str) -> Iterator[Secret]:
    """Each line of a key's body, whether it stands in a file, a string or a numbered diff."""
    for header in re.finditer(_KEY_HEADER, text) if "PRIVATE KEY" in text else ():
        limit = header.end() + _LONGEST_KEY
        footer = text.find("-----", header.end(), limit)
        runs = re.compile(rf"\\[nr]|^\+|({_BASE64}+={{0,2}})", re.MULTILINE)
        reached = header.end()
        for run in runs.finditer(text, header.end(), footer if footer >= 0 else limit):
            piece, gap = run[1] or "", run.start() - reached
            if gap > 200:  # code that only mentions a header
                break
            is_last_line = reached > header.end() and gap < 40 and len(piece) % 4 == 0
            if len(piece) >= 40 or _looks_random(piece):
                real = len(piece) >= 40 and len(set(piece)) >= 12
                yield Secret(PRIVATE_KEY, *run.span(), "certain" if real else "doubtful")
                reached = run.end()
            elif is_last_line and piece and not piece.isdigit():
                yield Secret(PRIVATE_KEY, *run.span(), "doubtful")


def _key_lines(text: str) -> Iterator[Secret]:
    """Lines as wide as a key's, for a hunk or quote that shows its body without the header."""
    line = rf"""[\s"'+-]({_BASE64}{{64}}(?:{_BASE64}{{6}})?)(?=(?:\\n)?["', +\\]*\r?$)"""
    for match in re.finditer(line, "\n" + text, re.MULTILINE):
        body = match[1]
        if not (body.islower() or body.isupper()) and _looks_random(body):
            yield Secret(PRIVATE_KEY, match.start(1) - 1, match.end(1) - 1, "doubtful")
