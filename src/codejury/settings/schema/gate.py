"""The test gate and its sandbox."""

from codejury.settings.schema.base import Section


class Tests(Section):
    pass
