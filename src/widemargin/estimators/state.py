"""Sets the attributes of an estimator, and keeps them whole when a fit fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def keep_parameters(estimator: object, arguments: dict[str, Any]) -> None:
    """Store a constructor's arguments untouched, given its `locals()`."""
    estimator.__dict__.update(
        {k: v for k, v in arguments.items() if k not in ("self", "__class__")}
    )


@contextmanager
def all_or_nothing(estimator: object) -> Iterator[None]:
    """Put the estimator's attributes back as they were if the block fails or is interrupted."""
    before = dict(estimator.__dict__)
    try:
        yield
    except BaseException:
        estimator.__dict__.clear()
        estimator.__dict__.update(before)
        raise
