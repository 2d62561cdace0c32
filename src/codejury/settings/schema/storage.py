"""Where records are kept."""

from codejury.settings.schema.base import Section


class Storage(Section):
    pass
