"""The one exception that means "the user can fix this"."""


class DarkpedError(Exception):
    """A mistake in the input. The message names the file, the cause and the remedy.

    The commands print it without a traceback and exit with status 2.

    Attributes:
        hint: A remedy that several errors share, so that it can be printed once for them all.
    """

    def __init__(self, message: str, hint: str = '') -> None:
        super().__init__(message)
        self.hint = hint
