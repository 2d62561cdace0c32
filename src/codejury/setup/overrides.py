"""The dashboard's layer of settings: what each one is now, and saving several as one."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from codejury.app.context import DASHBOARD, AppContext
from codejury.domain.errors import UserError
from codejury.domain.masking import Masker, has_mask
from codejury.models.routing import INHERITS, Router
from codejury.settings.display import HIDDEN, shown_value
from codejury.settings.fields import Field, fields
from codejury.settings.layers import Layer, load
from codejury.settings.schema import Settings
from codejury.settings.values import conform, options, shape
from codejury.settings.variables import secret_values
from codejury.setup.configuration import entries, save_override
from codejury.setup.validation import check_value
from codejury.store.audit import AuditLog, change_in_words

Control = Literal["choice", "number", "text", "secret", "json"]


class Setting(Struct, frozen=True, kw_only=True):
    key: str
    value: Any  # with secrets hidden
    source: str
    description: str = ""
    variables: tuple[str, ...] = ()
    control: Control = "secret"
    choices: tuple[str, ...] = ()
    saved: bool = False  # here, so that it can be reset
    editable: bool = True


def settings_of(context: AppContext) -> list[Setting]:
    """Every setting of the schema, then each provider key that is set."""
    named = {field.name: field for field in fields().values()}
    found = []
    for entry in entries(context):
        setting = Setting(**msgspec.structs.asdict(entry), saved=entry.source == DASHBOARD)
        if field := named.get(entry.key):
            control, choices = _control(field)
            setting = msgspec.structs.replace(
                setting,
                description=field.description,
                control=control,
                choices=choices,
                editable=field.path[0] != "storage" and field.key != "server.admin_password",
            )
        found.append(setting)
    return found


def save(context: AppContext, values: Mapping[str, Any]) -> None:
    """All or nothing. None resets a setting to what the environment and the files say."""
    text = msgspec.json.encode(values).decode()
    if HIDDEN in text or has_mask(text):
        raise UserError("The value holds a secret that is hidden here. Type it in full.")
    values = {k: v.strip() or None if isinstance(v, str) else v for k, v in values.items()}
    with context.db.transaction(lock="overrides"):
        before = context.store.saved().values
        for key, value in values.items():
            save_override(context, key, value)
        after = context.store.saved().values
        load([Layer(DASHBOARD, {k: v for k, v in after.items() if not k.isupper()})])
        changed = {k: after.get(k) for k in {**before, **after} if before.get(k) != after.get(k)}
        _check(context, {k: v for k, v in changed.items() if not k.isupper() and v is not None})
        for key, value in changed.items():
            _audit(context, key, before.get(key), value)


def would_be(context: AppContext, values: Mapping[str, Any]) -> Settings:
    """The settings in force, with these on top."""
    now = Layer("the settings", msgspec.to_builtins(context.settings))
    return load([now, Layer(DASHBOARD, values)]).settings


def _check(context: AppContext, values: Mapping[str, Any]) -> None:
    """A fault in the routes that was there before is not this change's."""
    settings = would_be(context, values)
    router = Router(settings, context.env)
    for key in values:
        check_value(fields()[key], fields()[key].value(settings), router, context.home)
    if "server.admin_password" in values:
        raise UserError(
            "server.adminPassword counts only at first boot. "
            "Change a password under Access & users."
        )
    fault = _route_fault(router)
    if fault and fault != _route_fault(Router(context.settings, context.env)):
        raise UserError(fault)


def _audit(context: AppContext, key: str, old: Any, new: Any) -> None:
    field, masker = fields().get(key), Masker(secret_values(context.env))

    def shown(value: Any) -> str:
        if field is None or field.secret:
            return HIDDEN
        plain = masker.mask_within(shown_value(field, conform(value, field)))
        return msgspec.json.encode(plain).decode()

    was = None
    with suppress(UserError):  # what an earlier version saved may not be valid now
        was = None if old is None else shown(old)
    change = change_in_words(was, None if new is None else shown(new))
    AuditLog(context.db).add(context.caller, "setting", field.name if field else key, change)


def _route_fault(router: Router) -> str | None:
    try:
        for role in INHERITS:
            router.role(role)
    except UserError as error:
        return str(error)
    return None


def _control(field: Field) -> tuple[Control, tuple[str, ...]]:
    kinds = options(field.type)
    shapes = {shape(kind) for kind in kinds}
    if shapes & {list, dict}:
        return "json", ()
    if field.secret:
        return "secret", ()
    if bool in shapes:
        return "choice", ("true", "false")
    if str in shapes:
        return "text", ()
    if Literal in shapes:
        return "choice", tuple(str(word) for kind in kinds for word in get_args(kind))
    return "number", ()
