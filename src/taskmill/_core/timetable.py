"""When a schedule ticks: by a cron expression in a time zone, or at a fixed interval."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
lazy from zoneinfo import ZoneInfo, available_timezones

lazy from cronsim import CronSim, CronSimError

from taskmill._core.durations import Duration, to_seconds
from taskmill._core.options import did_you_mean

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
SHORTEST_INTERVAL = 0.01


@dataclass(frozen=True, slots=True)
class Timetable:
    """All instants are Unix times, so a tick has one identity wherever it is worked out."""

    cron: str | None
    timezone: str
    every: float | None

    @classmethod
    def checked(cls, cron: str | None, timezone: str | None, every: Duration | None) -> Timetable:
        if (cron is None) == (every is None):
            raise ValueError("a schedule needs either cron or every, not both")
        if cron is None:
            if timezone is not None:
                raise ValueError("timezone goes with cron; an interval is the same in every zone")
            seconds = to_seconds("every", every)
            if seconds < SHORTEST_INTERVAL:
                raise ValueError(f"every must be at least {SHORTEST_INTERVAL} seconds, got {every!r}")
            return cls(None, "UTC", seconds)
        if not isinstance(cron, str):
            raise TypeError(f"cron must be a string such as '0 3 * * *', got {cron!r}")
        clean = " ".join(cron.split())
        timetable = cls(_SHORTHANDS.get(clean.lower(), clean), _zone_name(timezone or "UTC"), None)
        timetable.next_after(datetime.now(UTC).timestamp())
        return timetable

    def next_after(self, instant: float) -> float:
        """The first tick that is later than `instant`."""
        if self.every is not None:
            # The nudge keeps a tick that rounding put just below its multiple from coming twice.
            return (math.floor((instant + 1e-5) / self.every) + 1) * self.every
        try:
            for tick in CronSim(self.cron or "", datetime.fromtimestamp(instant, _zone(self.timezone))):
                # In the hour that daylight saving repeats, the library can answer with a past time.
                if tick.timestamp() > instant:
                    return tick.timestamp()
        except CronSimError as error:
            raise ValueError(f"cron expression {self.cron!r} is not valid: {error}") from None
        raise ValueError(f"cron expression {self.cron!r} never matches a date")

    def latest_until(self, first: float, now: float) -> float:
        """The latest tick from `first`, which is a tick, up to `now`."""
        span = 1.0
        # Looking back in growing steps keeps years of downtime from costing a step per missed tick.
        while now - span > first and self.next_after(now - span) > now:
            span *= 2
        tick = first if now - span <= first else self.next_after(now - span)
        while (following := self.next_after(tick)) <= now:
            tick = following
        return tick


def _zone(name: str) -> tzinfo:
    return UTC if name == "UTC" else ZoneInfo(name)


def _zone_name(given: object) -> str:
    name = str(given).strip()
    try:
        _zone(name)
    except KeyError, ValueError, OSError:
        known = {zone.lower(): zone for zone in available_timezones()}
        if (spelled := known.get(name.lower().replace(" ", "_"))) is not None:
            return spelled
        raise ValueError(f"unknown time zone {name!r}{did_you_mean(name, known.values())}") from None
    return name
