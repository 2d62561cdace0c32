"""Providers, backends, and the routing of roles to models."""

from typing import Annotated, Literal

from codejury.settings.schema.base import Section, setting


class HttpBackend(Section):
    http: Annotated[str, setting("The endpoint's URL.")]
    api_key_env: Annotated[str | None, setting("The variable that holds its key.")] = None
    format: Annotated[
        Literal["openai", "responses", "anthropic", "ollama"], setting("The protocol it speaks.")
    ] = "openai"
    headers: Annotated[dict[str, str], setting("Extra request headers.")] = {}


class Llm(Section):
    routing: Annotated[dict[str, str], setting("Each role's `backend:model`.")] = {}
    fallbacks: Annotated[
        tuple[str, ...], setting("Routes tried in order when a role's own is absent or fails.")
    ] = ()
    aliases: Annotated[dict[str, str], setting("Short names for models.")] = {}
    backends: Annotated[
        dict[str, tuple[str, ...] | HttpBackend],
        setting("Your own backends: a CLI template (a list) or an HTTP endpoint."),
    ] = {}
    params: Annotated[
        dict[str, dict[str, str | int | float]], setting("Reasoning and context, by role.")
    ] = {}
    think_on_tick: Annotated[bool, setting("The steward asks a model before it acts.")] = True
    max_parallel: Annotated[
        int, setting("Requests in flight for each provider.", "JURY_MAX_PARALLEL", ge=1)
    ] = 16


class ErrorHandling(Section):
    max_retries: Annotated[
        int, setting("Further tries after a failed model call.", repo=True, ge=0, le=10)
    ] = 2
    forfeit_threshold: Annotated[
        float,
        setting(
            "In a debate, the share of forfeits at which a batch has no quorum.",
            repo=True,
            gt=0,
            le=1,
        ),
    ] = 0.7
