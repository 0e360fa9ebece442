"""Errors and warnings. Each error also has the built-in type that scikit-learn's users catch."""


class WidemarginError(Exception):
    """The base of every error that names its cause; the command line shows no traceback for it."""


class InputError(WidemarginError, ValueError):
    """The data, or a file, cannot be used as it is."""


class ParameterError(WidemarginError, ValueError, TypeError):
    """A parameter has a wrong type or value."""


class NotSeparableError(InputError):
    """A hard margin (`C=inf`) was asked of data that has none."""


class WidemarginWarning(UserWarning):
    """The result can be used, but is probably not what was meant."""
