"""The one error that is the user's to mend."""


class UnusableError(Exception):
    """An input or a parameter cannot be used. The message names the cause and the way out."""
