"""What every section of the schema is made of."""

from typing import Any, Literal, dataclass_transform

from msgspec import Meta, Struct


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A group of settings."""


def setting(
    description: str,
    *env: str,
    repo: bool | Literal["lower", "path"] = False,
    secret: bool = False,
    **limits: Any,
) -> Meta:
    """Describe a setting. `env` names its variables; `repo` lets a repository's file set it.

    A repository may only lower a "lower" setting, and keep a "path" inside itself.
    """
    extra = {"env": env, "repo": repo, "secret": secret}
    return Meta(description=description, extra=extra, **limits)
