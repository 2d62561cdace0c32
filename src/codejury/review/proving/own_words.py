"""Masking for the prover, whose experiments must run as it wrote them."""

import re
from typing import Any

from codejury.domain.masking import Masker, find_secrets
from codejury.domain.secrets.secret import MASK
from codejury.testing.printed import OutputMasker

_GUESSABLE = r"[A-Za-z _./-]+\d{0,4}"  # such as `password123`, which anyone might make up


class ProverMasker(Masker):
    """The prover is shown no secret, so a password that it writes is one that it made up.

    Only those known to be real are masked in its experiments: the user's keys, and the
    repository's. An `agent` reads files unmasked, and may have found others on the machine.
    """

    def __init__(self, usual: Masker, printed: OutputMasker, *, agent: bool) -> None:
        super().__init__(usual._known)
        self._repository = secrets = printed.secrets
        self._printed, self._agent = printed, agent
        real = (secret for secret in secrets if agent or not re.fullmatch(_GUESSABLE, secret))
        self._real = usual.knowing(real)._known
        self._written: set[str] = set()

    def mask(self, text: str, *, screen: bool = False) -> str:
        return self._sparing(super().mask(text, screen=screen), self)

    def mask_output(self, text: str) -> str:
        """Code can print a credential without the name that gives it away."""
        return self._sparing(self._printed.mask(text), self._printed)

    def mask_within(self, value: Any) -> Any:
        if isinstance(value, dict) and "experiment" in value:
            experiment = self.mask_experiment(value["experiment"])
            return super().mask_within(value | {"experiment": None}) | {"experiment": experiment}
        return super().mask_within(value)

    def mask_experiment(self, value: Any) -> Any:
        """It is run and stored as this returns it. A fix is masked as the code that it edits is."""
        if isinstance(value, list):
            return [self.mask_experiment(item) for item in value]
        if isinstance(value, dict):
            rest = {key: self.mask_experiment(v) for key, v in value.items() if key != "fix"}
            return rest | ({"fix": self.mask_within(value["fix"])} if "fix" in value else {})
        if not isinstance(value, str):
            return value
        found = find_secrets(value) if self._agent else ()
        certain = [value[s.start : s.end] for s in found if s.certainty == "certain"]
        for secret in (*self._real, *certain):
            if secret in value:
                value = value.replace(secret, self._mask_for(secret))
        self._written.add(value)
        return value

    def _sparing(self, masked: str, masker: Masker) -> str:
        def shown(mask: re.Match[str]) -> str:
            value = masker.restore(mask[0])
            own = value not in self._repository and any(value in text for text in self._written)
            return value if own else mask[0]

        return re.sub(MASK, shown, masked)
