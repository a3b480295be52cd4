"""The errors of stored jobs."""

from taskmill._core.errors import TaskmillError


class StoreError(TaskmillError):
    """The store cannot be used, or refused a request."""


class StoreUnavailable(StoreError):
    """The store cannot be reached, is locked or is full. Trying again later may work."""

    is_row_lock = False
    """Whether only certain rows were out of reach, so that other requests can go on."""


class JobNotFound(TaskmillError, LookupError):
    """The store has no job with this id: it never had, its transaction rolled back, or it was pruned."""


class JobConflict(TaskmillError):
    """The job is not in a state that allows what was asked."""


class LeaseLost(TaskmillError):
    """This attempt no longer owns its job, so its transaction cannot commit."""


class JobFailed(TaskmillError):
    """A stored job failed. `type`, `message` and `traceback` describe the error that it raised."""

    def __init__(self, type: str, message: str, traceback: str = "") -> None:
        super().__init__(type, message, traceback)
        self.type = type
        self.message = message
        self.traceback = traceback
        if traceback:
            self.add_note(f"In the worker:\n{traceback.rstrip()}")

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type
