"""The index and retrieval."""

from codejury.settings.schema.base import Section


class Knowledge(Section):
    pass
