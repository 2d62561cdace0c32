import json

import pytest
import re2
from hypothesis import given
from hypothesis import strategies as st

from codejury.domain.masking import Masker, find_secrets, has_mask, is_secret_file
from codejury.domain.secrets import signs

from fakes.credentials import TOKENS, noise, private_key


@pytest.mark.parametrize("token", TOKENS.values(), ids=TOKENS)
@pytest.mark.parametrize("around", ['x = "{}"', "{}", "?k={}&a=1", '"one\\n{}"', "İ ß {}."])
def test_a_key_in_a_known_format_is_certain_and_masked_wherever_it_stands(token, around):
    text = around.format(token)
    masker = Masker()
    masked = masker.mask(text)
    assert [secret.certainty for secret in find_secrets(text)] == ["certain"]
    assert token[-12:] not in masked
    assert masker.restore(masked) == text


@pytest.mark.parametrize(
    "text",
    [
        'db_password = "{}"',
        "DB_PASSWORD={}",
        "export API_KEY='{}'",
        "  client_secret: {}",
        '{{"accessToken": "{}"}}',
        '"{{\\"api_key\\": \\"{}\\"}}"',
        'const apiKey: string = "{}";',
        'if password == "{}":',
        "postgres://app:{}@db.internal/app",
        "Authorization: Bearer {}",
        "Server=db;Password={};Port=1",
    ],
)
def test_a_value_is_masked_for_the_name_that_it_is_given(text):
    value = "q7Zp2Lm9" + noise(20)
    assert value not in Masker().mask(text.format(value))
    assert re2.search(signs(), text.format(value))


@pytest.mark.parametrize(
    "code",
    [
        "token = tokens[0]",
        "private_key: Ed25519PrivateKey = load()",
        "password = request.form.password2",
        'api_key = os.environ["API_KEY"]',
        "secret: ${{ secrets.DEPLOY_KEY }}",
        'url = f"postgres://{user}:{password}@{host}/db"',
        'label = {"password": "Password"}',
        'class="sk-fading-circle-with-a-long-name"',
        "task-0123456789abcdefghijklmnop",
        "sort_key = 'a1b2c3d4e5f6a7b8c9d0'",
        "sha256 = '" + "3f9a" * 16 + "'",
        'if text.startswith("-----BEGIN RSA PRIVATE KEY-----"):\n    return load(text)',
    ],
)
def test_ordinary_code_is_left_alone(code):
    assert Masker().mask(code) == code


@pytest.mark.parametrize(
    "show",
    [
        lambda key: key,
        lambda key: key.replace("\n", "\r\n"),
        lambda key: json.dumps({"private_key": key}),
        lambda key: "".join(f"{n:4} +{line}\n" for n, line in enumerate(key.splitlines(), 998)),
        lambda key: "".join(f'    "{line}\\n" +\n' for line in key.splitlines()),
    ],
)
def test_no_line_of_a_private_key_survives_and_no_line_is_lost(show):
    key = private_key()
    masked = Masker().mask(show(key))
    assert not [line for line in key.splitlines()[1:-1] if line[1:] in masked]
    assert masked.count("\n") == show(key).count("\n")


def test_the_middle_of_a_key_is_masked_as_it_is_under_its_header():
    lines = private_key().splitlines()
    assert Masker().mask(lines[2]) == Masker().mask("\n".join(lines)).split("\n")[2] != lines[2]


def test_masks_differ_per_secret_and_are_the_same_in_every_run():
    one, other = TOKENS["github"], TOKENS["groq"]
    assert Masker().mask(one) == Masker().mask(one) != Masker().mask(other)


def test_a_known_key_is_masked_whatever_it_looks_like_unless_it_is_tiny():
    assert "open-sesame" not in Masker(["open-sesame"]).mask("echo open-sesame")
    assert Masker(["x", ""]).mask("x = max(xs)") == "x = max(xs)"


def test_a_mask_from_elsewhere_is_not_restored_and_can_be_noticed():
    masked = Masker().mask(TOKENS["github"])
    assert has_mask(Masker().restore(masked))
    assert not has_mask("plain text")


PIECES = [
    *TOKENS.values(),
    private_key(),
    "password=",
    'token: "',
    '"',
    "\n",
    " ",
    "://u:",
    "@h.io",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=12), max_size=8).map("".join))
def test_masking_keeps_lines_can_be_repeated_and_can_be_undone(text):
    masker = Masker()
    masked = masker.mask(text)
    assert masked.count("\n") == text.count("\n")
    assert masker.mask(masked) == masked
    assert masker.restore(masked) == text
    assert masked == text or re2.search(signs(), text)


def test_secret_files_are_known_by_name_but_code_and_templates_are_not():
    secret = [".env", "api/.env.production", "prod.env", ".ENV", "id_rsa", "tls/server.key"]
    ordinary = [".env.example", "env.py", ".env.ts", "src/env", "secrets.py", "id_rsa.pub"]
    assert [path for path in secret + ordinary if is_secret_file(path)] == secret
