"""Who is asked: a seat, and the routes by which its model is reached."""

from msgspec import Struct


class Route(Struct, frozen=True):
    provider: str  # a preset, an agent CLI, or a name under `llm.backends`
    model: str
    context: int | None = None  # the window in tokens, where the user gave one
    params: dict[str, str | int | float] = {}

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}"


class Seat(Struct, frozen=True):
    id: str
    route: Route
    fallbacks: tuple[Route, ...] = ()
    timeout: float | None = None
    brief: str = ""
