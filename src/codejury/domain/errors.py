"""The errors that are the user's to mend. Any other exception is a fault of our own."""


class UserError(Exception):
    """Bad input or settings. The message names the cause and the remedy."""


class NotFound(UserError):
    """An id or name that nothing answers to."""
