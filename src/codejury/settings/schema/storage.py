"""Where records are kept."""

from typing import Annotated

from codejury.domain.errors import UserError
from codejury.settings.schema.base import Section, setting


class Storage(Section):
    database_url: Annotated[
        str,
        setting(
            "`sqlite:///PATH` (relative to `CODEJURY_HOME`) or `postgresql://...`. "
            "A bare `DATABASE_URL` counts only in CodeJury's own `.env`.",
            "DATABASE_URL",
            secret=True,
        ),
    ] = "sqlite:///codejury.db"
    secret_key: Annotated[
        str | None,
        setting(
            "The passphrase that encrypts saved keys. Default: a key file in `CODEJURY_HOME`.",
            "CODEJURY_SECRET_KEY",
            secret=True,
        ),
    ] = None

    def __post_init__(self) -> None:
        if not self.database_url.startswith(
            ("sqlite:///", "postgres://", "postgresql://", "postgresql+")
        ):
            raise UserError("storage.databaseUrl must begin with sqlite:/// or postgresql://.")
