"""Errors and warnings. Each error also has the built-in type that scikit-learn's users catch."""


class WidemarginError(Exception):
    """The base of every error that names its cause; the command line shows no traceback for it."""


class InputError(WidemarginError, ValueError):
    """The data, or a file, cannot be used as it is."""


class ParameterError(WidemarginError, ValueError, TypeError):
    """A parameter has a wrong type or value."""


class NotSeparableError(InputError):
    """A hard margin (`C=inf`) was asked of data that has none."""


class CannotCertifyError(InputError):
    """The conditions of the theorem do not hold, or the rows cannot support what was asked.

    `rows_needed` is how many rows to certify on would do, where more rows can help.
    """

    def __init__(self, message: str, rows_needed: int | None = None) -> None:
        super().__init__(message)
        self.rows_needed = rows_needed


class WidemarginWarning(UserWarning):
    """The result can be used, but is probably not what was meant."""
