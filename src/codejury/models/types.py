"""What callers hand to a model, and what they get back."""

from collections.abc import Awaitable, Callable
from typing import Any, Generic, Self, TypeVar

from msgspec import Struct

from codejury.domain.seats import Route

T = TypeVar("T")


class Prompt(Struct, frozen=True):
    system: str
    shared: str  # the same for every seat, so that providers can cache it
    brief: str = ""  # this seat's own; it goes last

    @property
    def size(self) -> int:
        """In bytes, the unit of `Models.budget`."""
        return sum(
            len(part.encode(errors="replace")) for part in (self.system, self.shared, self.brief)
        )


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema of an object
    call: Callable[[dict[str, Any]], Awaitable[str]]


class ProseReply(Struct):
    """The base of a reply that a person reads, so that plain prose will do as its `answer`."""

    answer: str


class ListReply(Struct):
    """The base of a reply whose first field lists items of which none may be lost."""

    def with_omitted(self, earlier: Self) -> Self:
        """This reply, and the items of an earlier attempt that it doesn't repeat."""
        raise NotImplementedError

    def with_unread(self, unread: str) -> Self:
        """This reply, and what can be made out of the items in text that could not be read."""
        raise NotImplementedError

    def makes_up_for(self, unread: str) -> bool:
        """Whether it can stand for what could not be read of an earlier attempt."""
        raise NotImplementedError

    def is_empty(self) -> bool:
        return not getattr(self, self.__struct_fields__[0])

    def is_grave(self) -> bool:
        """Whether it lists something that words about a serious fault could refer to."""
        raise NotImplementedError


class Answer(Struct, Generic[T], frozen=True):
    value: T
    route: Route  # the seat's own, or the fallback that answered
    replayed: bool = False
    turns: int = 1


class Forfeit(Struct, frozen=True):
    reason: str
    fits: int | None = None  # prompt bytes that would fit, when the request was too large
    partial: Any = None  # a reply holding the whole items of one that was cut off
