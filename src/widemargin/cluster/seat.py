"""What a task is told of the place where it runs."""

import threading
from typing import NamedTuple


class AbandonedError(Exception):
    """Ends a task whose result is no longer wanted."""


class Seat(NamedTuple):
    """What a task may use of the machine that it runs on."""

    threads: int
    neighbours: int  # the tasks that may be running in its process, itself included
    abandoned: threading.Event

    def pulse(self, _done: float = 0.0) -> None:
        """End the task if it has been abandoned. It serves as a `Progress`."""
        if self.abandoned.is_set():
            raise AbandonedError
