"""Files that hold credentials by their nature."""

import re

_KEY_FILES = (".pem", ".key", ".p12", ".pfx", ".p8", ".jks", ".keystore", ".ppk")
_STATE_FILES = (".tfstate", ".tfstate.backup")  # Terraform keeps every password in plain text
DIRENV_FILES = (".envrc", ".envrc.local")
_CREDENTIAL_FILES = {
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"),
    *(".netrc", ".pgpass", ".pypirc", ".git-credentials", "_netrc", ".htpasswd"),
    *(".vault_pass", ".vault_pass.txt", ".vault_password", ".vault-token", ".dev.vars"),
    *(*DIRENV_FILES, "pgpass.conf", ".s3cfg", ".smbcredentials", "userlist.txt"),
}
# Named for the one value that it holds, as Docker's secrets are.
_ONE_SECRET = (
    r"(?:.*/)?(?:(?:[\w.-]*[._-])?(?:passw(?:or)?d|passphrase|pass|secret|token"
    r"|(?:api|secret|access|private)[_-]?key)s?(?:\.txt)?|\.?secrets/[\w-]+(?:\.txt)?)"
)
_ABOUT_ONE = (
    r"(?:^|[/._-])(?:s?bin|scripts?|tests?|testdata|fixtures|docs?|templates?|e?mails?|views|reset"
    r"|forgot|change|example|sample)(?:[/._-]|$)"
)
# A package may be called `secrets` too, and has the files that any package has.
_OF_A_PACKAGE = (
    r"(?:^|/)(?:(?:(?:gnu)?make|docker|container|jenkins|just|rake|gem|pip|proc)file(?:\.\w+)?"
    r"|build|buck|readme|license|(?:code)?owners|(?:readme|cmakelists|requirements[\w-]*)\.txt)$"
)
_COPIES = {"backup", "bak", "old", "orig", "save", "local", "prod", "production", "staging"}
_NOT_ENV_FILES = {
    *("example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema", "md"),
    *("py", "js", "mjs", "cjs", "ts", "mts", "cts", "sh", "php", "rb", "go"),
    *("dockerfile", "containerfile", "makefile", "jenkinsfile"),
}


def is_env_file(path: str) -> bool:
    """`.env` and its kin, but not a template of one or code that is named like one."""
    name = path.rpartition("/")[2].lower()
    parts = (re.sub("[-_]", ".", name) if name.startswith(".env") else name).split(".")
    named = parts[:2] == ["", "env"] or (len(parts) > 1 and parts[-1] == "env")
    named = named or (parts[0] == "env" and len(parts) > 1 and parts[-1] in _COPIES)
    named = named or bool(re.search(r"(^|/)\.envs?/(.*/)?\.\w+(?<!ignore)(?<!keep)$", path))
    return named and not _NOT_ENV_FILES.intersection(parts)


def is_secret_file(path: str) -> bool:
    """Whether a file is of a kind that is checked locally and never sent anywhere."""
    name = path.rpartition("/")[2].lower()
    return (
        name in _CREDENTIAL_FILES
        or name.endswith(_KEY_FILES + _STATE_FILES)
        or ("env" in path.lower() and is_env_file(path))
        or holds_one_secret(path)
    )


def holds_one_secret(path: str) -> bool:
    lowered = path.lower()
    if not any(word in lowered for word in ("pass", "secret", "token", "key")):
        return False
    is_named_so = re.fullmatch(_ONE_SECRET, lowered) and not re.search(_ABOUT_ONE, lowered)
    return bool(is_named_so) and not re.search(_OF_A_PACKAGE, lowered)
