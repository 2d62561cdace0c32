"""The dashboard, the API and workers."""

from codejury.settings.schema.base import Section


class Server(Section):
    pass
