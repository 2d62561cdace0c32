"""What a value looks like: generated, a password, a stand-in, or a reference to one."""

import re

# Random letters soon show one of these; names in camel case seldom do.
MIXED_CASE = r"[a-z][A-Z][a-z]?[A-Z0-9]|[A-Z][0-9][a-z]|[0-9][a-z][A-Z]"
_PIECES = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_STAND_INS = (
    "example|sample|dummy|fake|placeholder|redacted|change[_-]?(?:me|this|it)|replace|your|"
    "insert|xxxx|notreal|not[_-]a[_-]|foobar"
)
# From jwt.io and RFC 7617, and so in countless manuals.
_FAMOUS = "eyJzdWIiOiIxMjM0NTY3ODkw|eyJzb21lIjoicGF5bG9hZCJ9|QWxhZGRpbjpvcGVuIHNlc2FtZQ"
# Whole values that say no more than "a password goes here". Weak ones that people do choose, such
# as `password123` or `admin`, are not among them.
_PLACEHOLDERS = frozenset(
    f"{kind}{joint}{noun}{digits}"
    for kind in ("test", "wrong", "bad", "incorrect", "invalid", "mock", "some", "other")
    for joint in ("", "-", "_")
    for noun in ("pass", "password", "secret", "token", "key")
    for digits in ("", f"{joint}123")
).union(("wrong", "incorrect", "short", "secret", "password", "sk-test", "mypassword", "token123"))
_SEQUENCES = ("abcdef", "123456", "qwerty", "a1b2c3", "deadbeef")
# Where a digit is part of an ordinary word of the trade.
_TERMS = (
    r"(?i)(?:sha|aes|rsa|utf|pkcs|base|u?int|float|http|tls|ssl|iso|win|arm|amd|crc|ipv|latin"
    r"|argon|pbkdf|oauth|saml|blake|chacha|poly|secp|fido|log|sqlite|psycopg|python|bip)[_-]?v?\d+"
    r"(?:mb\d|[rk]1)?|md5|[hrep]s(?:256|384|512)|(?:ed|x|curve)25519|x\.?509|[ix]86|i18n|k8s|2fa"
    r"|auth0|e2e|(?<![a-z\d])(?:s3|ec2|[uif](?:8|16|32|64)|v\d+)(?!\d)|(?-i:V\d+)$|\\[ux]\w\w"
)
# Escaped letters, a date, a version, or the outline of a drawing.
_NUMBERS = r".*\\u\w{4}|\d{4}-\d\d-\d\d|[v^~]?\d+\.\d+\.\d|(?=.*[MZz.,])(?i:[\d.,mlhvcsqtaz-]+)$"
_REFERENCE = (
    r"""\$\{[\w. ]|\{\{|\{%|<%|<\?|\{(?:[A-Za-z_$ ][\w.\[\]()'"$ ]*)?\}|^\{\d\}"""
    r"""|\$\([\w.]{3,}[ )]|%\(\w+\)|\\\(\w"""
    r"|^%\w+%?$|^@[\w.]+@$|^__\w+__$|^\$[A-Za-z_.:]+\d*$|^\$[A-Z_0-9]+$|^<.*>$|^\[.*\]$"
    r"|\*\*\*|\.\.\.|…|^(?:op|vault|ref\+\w+|env|file|ssm|secret|classpath|arn):|^ENC[\[(]|^!\w+$"
    r"|^[a-z]+(?:\|[a-z_]+(?::\w+)?)+$"  # rules of validation
)
# A path, an address, a selector, or a dotted name.
_PLACE = (
    r"^(?:~|\.{0,2})/[a-z_.-]+(?:/|$)|^[A-Z]:\\|://|^[\w.+-]{2,}@[a-z\d-]+(?:\.[a-z]{2,})+$"
    r"|^[a-z][a-z\d.+_-]{0,15}@localhost$"
    r"|^[#.][A-Za-z_-]+\d?$|^\w*\[[\w-]+(?:=.*)?\]$|^[a-z][a-z\d_-]*(?:/[a-z][a-z\d_.-]*)+$"
    rf"|^(?!.*(?:{MIXED_CASE}))"
    r"[A-Za-z_-]{2,}\d?(?:\.[A-Za-z_-]{2,}\d?)+$"
)
_PUBLIC_LABEL = (
    r"(?i)(?:sha\d*|md5|hash\w*|digest|checksum|sum|integrity|commit|rev|revision|etag|version"
    r"|(?:finger|thumb)print|uuid|guid|public\w*|pubkey|site_?key|alphabet|chars\w*|nonce"
    r"|(?<!secret_)(?<!session_)(?<![a-z])ids?|(?-i:[a-z]Ids?|[a-z]IDs?)|h1|base64,|ssh-\w+)"
    r"""["'\]]*[ :=>(]*["'`]?$|\w@$"""
)
# The words of names, labels and types, as opposed to the values that people choose.
VOCABULARY = frozenset(
    """x a the my id user admin db database new old current confirm confirmation reset change
    forgot login api access auth client app private key keys token secret password passwd pass pwd
    credential credentials header field input text value name type string str hash hashed plain
    required optional hidden none null nil undefined true false empty unknown invalid include omit
    same origin basic bearer default env config param var data bytes option any todo tbd encrypted
    raw jwt oauth session refresh signing mail smtp redis tls cert root test""".split()  # noqa: SIM905
)


def words_of(name: str) -> list[str]:
    return [piece.lower() for piece in re.findall(_PIECES, name)]


def is_vocabulary(value: str) -> bool:
    return VOCABULARY.issuperset(words_of(value))


def is_random(value: str, longest_piece: float = 2.8) -> bool:
    """Random text switches between letters, digits and cases far more often than words do."""
    pieces = re.findall(_PIECES, re.sub(_TERMS, "term", value))
    if not re.search(r"\d", value):
        words = re.findall(r"[A-Z]?(?=[a-z]*[aeiouy])[a-z]{3,}|[A-Z](?=.?[aeiou])[a-z]{2}", value)
        if sum(map(len, words)) > 0.6 * len(value):
            return False
    return len(pieces) > 3 and sum(map(len, pieces)) < longest_piece * len(pieces)


def is_generated(value: str) -> bool:
    """Random, by the lower bar that suits a value whose name says that it is a credential."""
    if len(value) < 12 or " " in value or not value.isascii() or re.match(_NUMBERS, value):
        return False
    hexadecimal = re.search(r"(?i)[\da-f]{16}|[\da-f]{8}(?:-[\da-f]{4}){3}", value)
    if hexadecimal and len(set(hexadecimal[0])) > 5 and not hexadecimal[0].isdigit():
        return True
    longest = max(re.split(r"[_./:-]", value), key=len)
    has_noise = re.search(rf"\d[A-Za-z]+\d|{MIXED_CASE}", value) is not None
    if len(longest) >= 16 and has_noise and is_random(longest, 3.6):
        return True
    return has_noise and is_random(value, 3.0)


def is_noise(value: str) -> bool:
    """Drawn from every printable character, as WordPress's keys and salts are."""
    if not 32 <= len(value) <= 128 or not value.isascii() or re.search(r"(?i)a-z|0-9|\\", value):
        return False
    symbols = {char for char in value if not char.isalnum()}
    return len(symbols) >= 10 and len(set(value)) >= 28 and is_random(value, 2.0)


def is_password_like(value: str) -> bool:
    """Letters with digits or symbols among them, as opposed to a word, a name or a term."""
    rest = re.sub(_TERMS, "", value)
    mixed = re.search(r"[A-Za-z]", rest) and re.search(r"\d|\w[!@#$%^&*]+\w", rest)
    is_other = re.search(rf"\s|^\^|%[sd]\b|^(?:{_NUMBERS})", value)
    return len(value) >= 6 and bool(mixed) and not is_other


def is_strong(value: str) -> bool:
    """Password-like, with three of the four kinds of character."""
    kinds = sum(bool(re.search(kind, value)) for kind in ("[a-z]", "[A-Z]", r"\d", "[!@#$%^&*]"))
    return len(value) >= 8 and kinds >= 3 and is_password_like(value)


def has_every_kind(value: str) -> bool:
    """What password rules ask for, and so a password even where nothing names it one."""
    rest = re.sub(_TERMS, "", value)
    kinds = ("[a-z]", "[A-Z]", r"\d", "[!@#$%^&*]")
    return len(value) >= 9 and all(re.search(kind, rest) for kind in kinds)


def is_reference(value: str) -> bool:
    """Whether it is filled in from elsewhere, or is ciphertext in an envelope."""
    return re.search(_REFERENCE, value) is not None


def is_place(value: str) -> bool:
    found = re.search(_PLACE, value)
    return found is not None and (found[0] == "://" or not re.search(r"\w{30}", value))


def is_stand_in(value: str) -> bool:
    """Whether a value is plainly there to be replaced, or is filled in from elsewhere."""
    words = f"{_STAND_INS}|{_STAND_INS.upper()}|Example|Dummy|Fake|Your|Change[Mm]e|{_FAMOUS}"
    return bool(re.search(words, value)) or is_reference(value) or len(set(value)) < 4


def is_placeholder(value: str) -> bool:
    return value in _PLACEHOLDERS


def is_sequence(value: str) -> bool:
    lowered = value.lower()
    return any(sequence in lowered for sequence in _SEQUENCES)


def is_labelled_public(before: str) -> bool:
    """Whether the text before a value calls it a hash, an id or a public key."""
    return re.search(_PUBLIC_LABEL, before[-40:]) is not None
