"""The options of `taskmill worker`, in a form that can be sent to a child process."""

import logging
from dataclasses import dataclass

from taskmill.cli.errors import refusals
from taskmill.telemetry.logs import configure_logging


@dataclass(frozen=True, kw_only=True)
class Settings:
    modules: list[str]
    queues: dict[str, int] | None
    lease: str
    grace: str
    retention: str | None
    lifespan: str | None
    django: bool
    metrics_host: str
    metrics_port: int | None
    trace: bool
    log_format: str
    log_level: str

    def start_logging(self) -> None:
        with refusals():
            configure_logging(self.log_format, self.log_level)
        logging.captureWarnings(True)
