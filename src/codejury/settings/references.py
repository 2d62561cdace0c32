"""`${env:NAME}` in a setting, which stands for a secret that is kept elsewhere."""

import re
from collections.abc import Mapping

from codejury.domain.errors import UserError

REFERENCE = r"\$\{env:(\w+)\}"


def resolved(text: str, env: Mapping[str, str]) -> str:
    def value(reference: re.Match[str]) -> str:
        if reference[1] not in env:
            raise UserError(f"{reference[1]} is not set. Put it in CodeJury's .env.")
        return env[reference[1]]

    return re.sub(REFERENCE, value, text)
