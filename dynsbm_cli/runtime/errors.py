"""The errors that users are meant to see."""


class InputError(Exception):
    """Bad usage or input. The message names the cause and what to do next; exit status 2."""


class NoRows(InputError):
    """The input holds no tie, which to an update is no fault."""
