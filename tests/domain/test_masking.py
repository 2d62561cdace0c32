import json
import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.domain.masking import Masker, find_secrets, has_mask, is_secret_file

from fakes.credential_forms import GENERATED, NAMED, ORDINARY, POSITIONAL, forms
from fakes.credentials import TOKENS, noise, private_key


@pytest.mark.parametrize("token", TOKENS.values(), ids=TOKENS)
@pytest.mark.parametrize("around", ['x = "{}"', "{}", "?k={}&a=1", '"one\\n{}"', "İ ß {}."])
def test_a_key_in_a_known_format_is_recognised_and_masked_wherever_it_stands(token, around):
    text = around.format(token)
    masker = Masker()
    masked = masker.mask(text)
    made_to_be_public = token == TOKENS["google"]
    assert [s.certainty for s in find_secrets(text)] == [
        "likely" if made_to_be_public else "certain"
    ]
    assert token[-12:] not in masked
    assert masker.restore(masked) == text


WORDS = ["ravenquillmoss"]
PASSWORDS = ["Tr0ub4dor!x", "Winter2031", "s3cr3tvalu"]
RANDOM = [noise(32), noise(40, "0123456789abcdef"), "7c1e9a52-3b4d-4f68-9e07-d2a8b6c5f143"]


@pytest.mark.parametrize(
    ("table", "values"),
    [(NAMED, WORDS + PASSWORDS + RANDOM), (POSITIONAL, PASSWORDS + RANDOM), (GENERATED, RANDOM)],
    ids=["named", "positional", "generated"],
)
@pytest.mark.parametrize("screen", [False, True])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_value_is_masked_for_the_place_where_it_stands(table, values, screen, ending):
    cases = [(form.replace("@@", value, 1), value) for form in forms(table) for value in values]
    masked = {
        text: Masker().mask(f"a = 1\n{text}\nb = 2\n".replace("\n", ending), screen=screen)
        for text, _ in cases
    }
    assert [text for text, value in cases if value[:6] in masked[text]] == []
    assert [text for text, value in cases if value[-6:] in masked[text]] == []


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ('store_password = "@@"', "Otter7.QKwRaT"),
        ("mail.smtp.password=@@", "Autumn.B4XnoT"),
        ('$p = ConvertTo-SecureString "@@" -AsPlainText', "Otter7-HMK2Rs"),
    ],
)
def test_a_password_is_not_taken_for_a_dotted_name(form, value):
    assert value not in Masker().mask(form.replace("@@", value))


@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("@@\n", "Winter2031"),
        ("KEYSTORE_PIN=@@", "482913"),
        ("PASSPHRASE=@@", "raven quill moss lantern"),
        ("root:$6$@@:19000:0:::", noise(8) + "$" + noise(40).lower()),
        ("uint8_t key[] = {\n  " + "0x1f, " * 8 + "\n  @@\n};", "0x7e, 0x15, 0x16"),
        ("postgres://deploy:@@@db.corp.io/app", "password"),
    ],
)
def test_other_notations_are_masked(form, value):
    assert value not in Masker().mask(form.replace("@@", value, 1))


def test_code_that_only_refers_to_a_credential_is_left_alone():
    assert [Masker().mask(code) for code in forms(ORDINARY) if find_secrets(code)] == []


def test_random_text_and_a_phrase_are_masked_too():
    assert has_mask(Masker().mask(f'Billing("acme_{noise(28)}")'))
    assert has_mask(Masker().mask('passphrase = "raven quill moss lantern"'))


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
    assert Masker().mask(text, screen=True) == masked


@pytest.mark.parametrize("repeat", ['run("{}")', "connect bob/{}@db", "# It is {}."])
def test_a_credential_is_masked_where_it_is_repeated(repeat):
    value = "kq7Zt4wRb2Xm"
    assert value not in Masker().mask(f'{repeat.format(value)}\npassword = "{value}"\n')


def test_secret_files_are_known_by_name_but_code_and_templates_are_not():
    secret = [".env", "api/.env.production", "prod.env", ".ENV", "id_rsa", "tls/server.key"]
    secret += [".env-prod", ".env_local", ".dev.vars", ".vault_pass", "infra/terraform.tfstate"]
    secret += [".envrc", "db_password.txt", "secrets/db", "deploy/api-key", "github.token"]
    ordinary = [".env.example", "env.py", ".env.ts", "src/env", "secrets.py", "id_rsa.pub"]
    ordinary += ["templates/reset_password.txt", "bin/get-token", "bypass.txt", "secrets/a.py"]
    ordinary += [".env-example", ".env_sample", ".environment"]
    ordinary += ["secrets/Dockerfile", "pkg/secrets/BUILD", "src/secrets/CMakeLists.txt"]
    ordinary += ["secrets/requirements.txt", "requirements-secrets.txt", "Dockerfile.token"]
    ordinary += ["Dockerfile.env", "src/.env.d.mts", ".envs/.gitignore"]
    secret += ["env.backup", "deploy/env.production", "env.prod.bak"]
    ordinary += ["env.production.ts", "env.yml", "env.example.bak"]
    secret += [".envs/.production/.django", "pgbouncer/userlist.txt"]
    secret += ["secrets/build_key", "secrets/license_key", "build/db_password.txt"]
    assert [path for path in secret + ordinary if is_secret_file(path)] == secret


def test_a_long_value_is_masked_to_its_end():
    value = noise(3000)
    assert value[-20:] not in Masker().mask(f"client-key-data: {value}\n")


@pytest.mark.parametrize("name", ["AUTH_KEY", "LOGGED_IN_KEY", "NONCE_SALT"])
def test_a_key_made_of_every_printable_character_is_masked(name):
    alphabet = string.ascii_letters + string.digits + "!@#$%^&*()-_ []{}<>~`+=,.;:/?|"
    for seed in range(50):
        value = "".join(random.Random(seed).choices(alphabet, k=64))
        masked = Masker().mask(f"define( '{name}', '{value}' );\n")
        assert not any(value[at : at + 8] in masked for at in range(57)), value
    template = 'CACHE_KEY = "{user.id}:{page!r}/[%(size)s]?sort=<by>&v=#2"\n'
    assert Masker().mask(template) == template


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("http://us%40er:p%C3%A4ss@h", False),
        ("socks5://a%3Ab:c%3Ad@proxy.test/x", False),
        ("http://user:p%40ss@example.com/", False),
        ("http://alice:secret@localhost/", False),
        ('login("alice", "secret"); password = "testpass123"; api_key = "test-key-123"', False),
        ('authenticate(user, "test1@localhost")', False),
        ("http://alice:secret@db.corp.io/", True),
        ("http://user:p%40ss@db/", True),
        ("http://user:Winter2031@example.com/", True),
        ('password = "password123"', True),
        ('password = "testpass123x9"', True),
    ],
)
def test_only_well_known_placeholders_are_left_in_sight(text, masked):
    assert (Masker().mask(text) != text) == masked
