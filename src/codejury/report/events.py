"""Progress events as the lines of a log."""

from codejury.domain.events import Call, Event, Notice, Progress, Stage


def event_line(event: Event) -> str | None:
    """None for an event too small to keep in a log."""
    match event:
        case Notice(text):
            return text
        case Stage(name, state, detail):
            return f"{name}: {state}" + (f", {detail}" if detail else "")
        case Call(seat, model, state, detail) if state != "queued" or detail:
            return f"{seat} ({model}): {state}" + (f", {detail}" if detail else "")
        case Progress(name, done, total) if done == total:
            return f"{name}: {done} of {total}"
    return None
