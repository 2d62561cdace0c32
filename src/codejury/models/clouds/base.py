"""What the clouds have in common."""

import contextlib
import logging
import os
import ssl
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from codejury.domain.providers import Format
from codejury.models.backends import SIGN_IN_LIBRARIES, Endpoint, library_needed
from codejury.models.exchange import Json, Post, Unusable


class Cloud(ABC):
    """Its methods block on the network, so they run in a thread."""

    remedy: str  # for a failed sign-in

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._credentials: Any = None
        self._turn = threading.Lock()

    def post(self, format: Format, body: Json) -> Post:
        """The request for this body, signed with credentials that are still valid."""
        with self._turn, self._explained():
            if self._credentials is None and not self.endpoint.key:
                logging.getLogger(SIGN_IN_LIBRARIES[self.endpoint.name]).setLevel(logging.CRITICAL)
                _share_trusted_certificates()
                self._credentials = self._sign_in()
            return self._post(format, body, self._credentials)

    def forget(self) -> None:
        """Sign in afresh next time: a token can be revoked before it expires."""
        self._credentials = None

    @abstractmethod
    def _sign_in(self) -> Any: ...

    @abstractmethod
    def _post(self, format: Format, body: Json, credentials: Any) -> Post: ...

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        name = self.endpoint.name
        try:
            yield
        except Unusable:
            raise
        except ImportError as error:
            raise Unusable(library_needed(name)) from error
        except Exception as error:  # each source of credentials fails in its own way
            raise Unusable(f"signing in to {name} failed. {self.remedy} ({error})") from error


def _share_trusted_certificates() -> None:
    """The vendors' libraries otherwise trust only a list of their own."""
    system = ssl.get_default_verify_paths().cafile if sys.platform == "linux" else None
    if bundle := os.environ.get("SSL_CERT_FILE") or system:
        os.environ.setdefault("REQUESTS_CA_BUNDLE", bundle)
