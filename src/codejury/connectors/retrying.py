"""The one way in which a request to an outside service is tried again."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from codejury.domain.errors import UserError

ATTEMPTS = 4
LONGEST_WAIT = 120.0
T = TypeVar("T")


class ServiceError(UserError):
    """A service refused or failed a request. `status` is 0 when no answer came, and `wait` is the
    seconds after which the service asks to be tried again. `reply` is the refusal's JSON."""

    def __init__(
        self,
        message: str,
        status: int = 0,
        detail: str = "",
        wait: float | None = None,
        reply: object = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.detail = detail
        self.wait = wait
        self.reply = reply

    @property
    def uncertain(self) -> bool:
        """Whether the request may have taken effect all the same."""
        return self.status == 0 or self.status >= 500


async def retried(action: Callable[[], Awaitable[T]], passing: Callable[[ServiceError], bool]) -> T:
    """Again after each error that is `passing`: when the service says, else with backoff."""
    import stamina

    def backoff(error: BaseException) -> bool | float:
        if not isinstance(error, ServiceError) or not passing(error):
            return False
        return True if error.wait is None else error.wait <= LONGEST_WAIT and float(error.wait)

    stamina.instrumentation.set_on_retry_hooks(())  # its own would log each failure as a warning
    caller = stamina.AsyncRetryingCaller(
        attempts=ATTEMPTS, timeout=None, wait_initial=0.25, wait_jitter=0.1
    )
    return await caller(backoff, action)
