"""What differs between database engines."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from codejury.domain.errors import UserError

Connection = Any  # a DB-API connection in autocommit mode
Params = Sequence[Any]


class StoreUnavailable(UserError):
    """The database cannot be reached or written just now."""


class ConnectionLost(StoreUnavailable):
    """The server went away under a statement. With `undone`, it said that it had not applied it."""

    def __init__(self, message: str, *, undone: bool) -> None:
        super().__init__(message)
        self.undone = undone


class Driver(Protocol):
    find_table: str  # a query that has a row if the table named by its parameter exists

    def connect(self) -> Connection: ...

    def alive(self, connection: Connection) -> bool: ...

    def execute(self, connection: Connection, sql: str, params: Params) -> Any: ...

    def execute_many(self, connection: Connection, sql: str, rows: Iterable[Params]) -> None: ...

    def run_script(self, connection: Connection, script: str) -> None: ...

    def begin(self, connection: Connection) -> None: ...

    def lock(self, connection: Connection, name: str) -> None:
        """Wait for a lock that lasts until the transaction ends."""

    def explained(self) -> AbstractContextManager[None]:
        """Turn the faults of the machine, but not those of our SQL, into `StoreUnavailable`."""
