"""Encryption of the secrets that the database keeps."""

import base64
import hashlib
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

# Fixed, because machines that share a passphrase must derive the same key from it alone.
_SALT = b"codejury.vault"


class Vault:
    """Fernet, keyed by a passphrase or else by a private file that is made on first use."""

    def __init__(self, key_file: Path, passphrase: str | None = None) -> None:
        self._key_file = key_file
        self._passphrase = passphrase

    def seal(self, secret: bytes) -> bytes:
        if not self._has_key():
            self._create_key_file()
        return self._fernet.encrypt(secret)

    def open(self, sealed: bytes) -> bytes | None:
        """None when the key that sealed it is lost."""
        from cryptography.fernet import InvalidToken

        try:
            return self._fernet.decrypt(sealed) if self._has_key() else None
        except InvalidToken:
            return None

    def key_file_content(self) -> bytes | None:
        """None with a passphrase, or while nothing has been sealed."""
        return None if self._passphrase or not self._has_key() else self._key_file.read_bytes()

    def _has_key(self) -> bool:
        return bool(self._passphrase) or self._key_file.exists()

    @cached_property
    def _fernet(self) -> "Fernet":
        from cryptography.fernet import Fernet

        if self._passphrase:
            key = hashlib.scrypt(os.fsencode(self._passphrase), salt=_SALT, n=2**14, r=8, p=1)
        else:
            key = hashlib.sha256(self._key_file.read_bytes().strip()).digest()
        return Fernet(base64.urlsafe_b64encode(key[:32]))

    def _create_key_file(self) -> None:
        import tempfile

        self._key_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._key_file.parent) as scratch:
            draft = Path(scratch, "key")
            draft.touch(mode=0o600)
            with draft.open("wb") as file:  # closed before it is linked, as Windows requires
                file.write(base64.urlsafe_b64encode(os.urandom(32)))
                file.flush()
                os.fsync(file.fileno())
            # A link appears whole and never replaces the key of a process that came first.
            with suppress(FileExistsError):
                os.link(draft, self._key_file)
