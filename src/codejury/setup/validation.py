"""Refusing a value that has its setting's type and still cannot work."""

import ipaddress
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from codejury.domain.errors import UserError
from codejury.models.routing import Router
from codejury.review.roster.personas import BUILT_IN
from codejury.settings.fields import Field, did_you_mean, fields, members
from codejury.settings.schema import Settings
from codejury.settings.schema.base import Section
from codejury.settings.schema.models import Llm, Price
from codejury.settings.schema.review import SeatSpec
from codejury.settings.schema.steward import ActionClasses, CommandWorker, McpServer

LANGUAGE_CODE = r"([A-Za-z]{2,3})((?:[-_][A-Za-z0-9]{2,8})*)"
_WEB, _REDIS = ("https", "http"), ("redis", "rediss", "unix")
_VARIABLE = (r"[A-Za-z_]\w*", "a variable's name, such as MY_KEY")
# By a pattern of the setting's name: the form of its value, and that in words.
_FORMS = {
    r"language": (LANGUAGE_CODE, "a language's code, such as en, ko or pt-BR"),
    r"hosts\.\w+\.repository": (
        r"[^/:]+(/[^/:]+)+",
        "a project's path on its host, such as OWNER/NAME",
    ),
    r"hosts\.github\.appId": (r"[\w.]+", "the app's id, such as 123456"),
    r".*\.email": (r"[^@\s]+@[^@\s]+", "an email address"),
    r".*\.projectKey": (r"[A-Za-z]\w*", "a project's key, such as SHOP"),
    r".*\.contextMin": (r"(?i)\s*\d+[km]?\s*", "a number of tokens, such as 32k or 32000"),
    r".*\.apiKeyEnv": _VARIABLE,
    r".*\.(awsRegion|googleLocation)": (r"[a-z][a-z0-9-]*", "a region's id, such as us-east-1"),
    r".*\.googleProject": (r"[a-z0-9][a-z0-9.:-]*", "a project's id, such as my-project"),
    r".*\.anthropicVersion": (r"\d{4}-\d\d-\d\d", "a date, such as 2023-06-01"),
    r".*\.(token|apiToken)": (r"[!-~]+", "a token, with no spaces or line breaks in it"),
    r"tests\.image": (r"\w[\w.:/@-]*", "an image's name, such as python:3.13"),
    r"memory\.episodic\.dsn": (
        r"postgres(ql)?://.*|\w+ ?=.+",
        "a Postgres address, such as postgresql://HOST/NAME",
    ),
}


def check_edit(in_force: Settings, home: Path, before: Settings, after: Settings) -> None:
    """What an edit changes in one file, whose seats may use the backends of another."""
    own, other = after.llm, in_force.llm
    llm = Llm(backends=other.backends | own.backends, aliases=other.aliases | own.aliases)
    router = Router(Settings(llm=llm), {})
    for field in fields().values():
        if field.value(after) != field.value(before):
            check_value(field, field.value(after), router, home)


def check_value(field: Field, whole: Any, router: Router, home: Path) -> None:
    """One setting's value. `router` has the settings that it would be part of."""
    if whole == field.default:
        return
    for name, value in _parts(field.name, whole):
        try:
            _check_models(name, value, router)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
        if isinstance(value, McpServer | CommandWorker):
            _check_tool(name, value)
        elif isinstance(value, Price) and (value.cached or 0) < 0:
            raise UserError(f"{name}: a price must be at least 0.")
        elif isinstance(value, dict) and name.endswith(".env"):
            for variable in value:
                _check_form(f"Each key of {name}", variable, *_VARIABLE)
        elif isinstance(value, str) and (value or name == "language"):
            _check_text(name, value, home)


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    yield name, value
    if isinstance(value, tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(name, item)
    elif isinstance(value, Section):
        for member in members(type(value)).values():
            yield from _parts(f"{name}.{member.name}", getattr(value, member.key))


def _check_models(name: str, value: Any, router: Router) -> None:
    """The router refuses a provider that doesn't exist."""
    if isinstance(value, SeatSpec):
        router.seat(value, "")
    elif isinstance(value, str) and name in ("llm.routing", "llm.fallbacks"):
        router.route(value)
    elif isinstance(value, str) and re.search(r"Provider$|\.preferProviders$", name):
        router.seat(SeatSpec(provider=value), "")
    elif isinstance(value, dict) and name == "llm.headers":
        for provider, headers in value.items():
            if isinstance(headers, dict):
                router.seat(SeatSpec(provider=provider), "")


def _check_text(name: str, value: str, home: Path) -> None:
    for names, form in _FORMS.items():
        if re.fullmatch(names, name):
            _check_form(name, value, *form)
    if name.endswith((".persona", ".personaPool", ".pathRules")):
        _check_persona(name, value)
    elif re.search(r"(\.url|Url|Webhook|\.issuer|\.http)$|\.baseUrls\.", name):
        _check_address(name, value, _REDIS if name.startswith("memory.") else _WEB)
    elif name in _PLACES:
        _check_place(name, value, home)
    elif name in ("knowledge.embeddingModel", "knowledge.crossEncoderModel"):
        if not (os.path.isabs(folder := os.path.expanduser(value)) and os.path.isdir(folder)):
            _check_form(
                name, value, r"\w[\w.-]*/[\w.-]+", "a model's OWNER/NAME, or a folder's full path"
            )
    elif name == "hosts.github.appPrivateKey":
        if "PRIVATE KEY" not in value and not os.path.isfile(os.path.expanduser(value)):
            raise UserError(f"{name} must be the path of the app's .pem file, or its text.")
    elif name == "knowledge.ripgrepPath":
        _check_program(name, value)
    elif name == "tests.sandbox" and value != "none":
        _check_program(name, "bwrap" if value == "bubblewrap" else value)
    elif check := _OWN_CHECKS.get(name):
        check(value)


def _check_form(name: str, value: str, form: str, words: str) -> None:
    if not re.fullmatch(form, value):
        raise UserError(f"{name} must be {words}.")


def _check_place(name: str, text: str, home: Path) -> None:
    what, fits = _PLACES[name]
    with suppress(OSError, RuntimeError, ValueError):  # a file in the way, an unknown ~user, a NUL
        if fits(home / Path(text).expanduser()):
            return
    raise UserError(f"{name} must be {what}, which {text[:100]!r} is not. Choose another path.")


def _is_free(path: Path) -> bool:
    """Whether it can be made. It may be on a worker's machine, so our own rights don't count."""
    try:
        path.stat()
    except (FileNotFoundError, PermissionError):
        return True
    return False


def _check_program(name: str, program: str) -> None:
    if "${" not in program and ("\0" in program or not shutil.which(program)):
        raise UserError(
            f"{name}: there is no program {program[:100]!r}. Install it, or give its full path."
        )


def _check_tool(name: str, tool: McpServer | CommandWorker) -> None:
    known = ActionClasses.__struct_fields__
    for given in tool.tools.values() if isinstance(tool, McpServer) else [tool.action_class]:
        if given not in known:
            raise UserError(
                f"{name}: {given[:100]!r} is not an action class. Use one of {', '.join(known)}."
            )
    if isinstance(tool, CommandWorker):
        _check_program(name, tool.command[0])
    elif tool.enabled and tool.command:
        _check_program(name, tool.command)


def _check_persona(name: str, persona: str) -> None:
    """A file is looked for in each repository that is reviewed, so only its form is checked."""
    bare = persona.strip().lower().removeprefix("builtin:").strip()
    is_file = bare == persona.strip().lower() and re.search(r"\.\w+$|/", bare)
    if bare not in BUILT_IN and not is_file:
        raise UserError(
            f"{name}: there is no persona {persona[:100]!r}.{did_you_mean(bare, BUILT_IN)} "
            f"Use one of {', '.join(BUILT_IN)}, or the path of a Markdown file in the repository."
        )


def _check_address(name: str, address: str, schemes: tuple[str, ...]) -> None:
    if "${" in address:  # filled in from the environment when it is used
        return
    try:
        parts = urlsplit(address)
        placed = parts.port != 0 and (parts.hostname or parts.scheme == "unix")
    except ValueError:
        placed = False
    if not placed or parts.scheme not in schemes or re.search(r"[\s\0]", address):
        raise UserError(f"{name} must be an address, such as {schemes[0]}://HOST/PATH.")


def _check_hosts(text: str) -> None:
    for host in text.replace(",", " ").split():
        if not re.fullmatch(r"[\w.-]+", host):
            raise UserError(
                f"server.allowedHosts takes bare names, such as example.com, not {host[:100]!r}."
            )


def _check_proxies(text: str) -> None:
    for address in text.split(",") if text != "*" else ():
        try:
            ipaddress.ip_network(address.strip())
        except ValueError:
            raise UserError(
                "server.trustedProxies takes IP addresses or networks, with commas, such as "
                f"10.0.0.0/8, not {address.strip()[:100]!r}."
            ) from None


_OWN_CHECKS = {"server.allowedHosts": _check_hosts, "server.trustedProxies": _check_proxies}
_FOLDER = ("a folder", lambda path: path.is_dir() or _is_free(path))
_PLACES: dict[str, tuple[str, Callable[[Path], bool]]] = {
    "delivery.reposDir": _FOLDER,
    "knowledge.vectorsPath": _FOLDER,
    "memory.ledger": ("a file", lambda path: path.is_file() or _is_free(path)),
    "steward.taskFolder": ("a folder that exists", Path.is_dir),  # we only read it
}
