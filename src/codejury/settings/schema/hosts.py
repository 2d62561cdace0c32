"""GitHub and GitLab."""

from codejury.settings.schema.base import Section


class Hosts(Section):
    pass
