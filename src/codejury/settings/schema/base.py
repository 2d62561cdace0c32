"""What every section of the schema is made of."""

from typing import Any, dataclass_transform

from msgspec import Meta, Struct


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A group of settings."""


def setting(
    description: str, *env: str, repo: bool = False, secret: bool = False, **limits: Any
) -> Meta:
    """Describe a setting. `env` names its variables; `repo` lets a repository's file set it."""
    extra = {"env": env, "repo": repo, "secret": secret}
    return Meta(description=description, extra=extra, **limits)
