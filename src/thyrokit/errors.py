"""The one exception that callers need to catch."""


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the value and the fix."""
