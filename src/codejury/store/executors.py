"""Which processes that run workflows are still alive."""

import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from codejury.store.database import Database
from codejury.store.driver import StoreUnavailable
from codejury.store.leases import Leases

LEASE_SECONDS = 30


@contextmanager
def executor(db: Database) -> Iterator[str]:
    """A name for this process, alive until the block ends or the process dies."""
    name = f"{machine()}:{os.getpid()}:{os.urandom(3).hex()}"
    Leases(db).acquire(f"executor:{name}", name, LEASE_SECONDS)
    with renewing(db, f"executor:{name}", name):
        yield name


def machine() -> str:
    """Where process ids mean the same. Containers may share a host name and nothing else."""
    try:
        return f"{socket.gethostname()}/{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return socket.gethostname()


def is_alive(db: Database, name: str) -> bool:
    if Leases(db).holder(f"executor:{name}") is None:
        return False
    where, pid, _ = name.rsplit(":", 2)
    # A death on this machine shows at once; elsewhere it shows when the lease runs out.
    if where == machine() and sys.platform != "win32":
        try:
            os.kill(int(pid), 0)
        except OSError as error:
            return isinstance(error, PermissionError)
    return True


@contextmanager
def renewing(db: Database, lease: str, owner: str) -> Iterator[None]:
    """Keep a lease, from a thread so that a busy event loop cannot let it lapse, then free it."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            with suppress(StoreUnavailable):
                Leases(db).renew(lease, owner, LEASE_SECONDS)

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        Leases(db).release(lease, owner)
