"""The errors that are a user's to fix. The command line prints them as one line, with no traceback."""


class UserError(Exception):
    """Names a cause and, where there is one, the fix."""


class DataMissing(UserError):
    """The source data is not on this machine and could not be fetched."""
