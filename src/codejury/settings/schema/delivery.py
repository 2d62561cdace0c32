"""From a request to a pull request."""

from codejury.settings.schema.base import Section


class Delivery(Section):
    pass
