"""When a schedule is due, by APScheduler's triggers."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger

from forethought.errors import faulty
from forethought.state.background import Schedule, local_time, zone_named

# A time that is noticed later than this was missed.
GRACE_SECONDS = 60

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NICKNAMES = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(["@daily", "@midnight"], "0 0 * * *"),
    "@weekly": "0 0 * * sun",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(["@yearly", "@annually"], "0 0 1 1 *"),
}


@dataclass(frozen=True)
class Turn:
    """What a worker does about a schedule that is due."""

    due: float | None
    # Says which times were missed, if any were.
    missed: str
    next_due: float | None


def turn_of(schedule: Schedule, now: float) -> Turn:
    """Only the latest time is run, so that a worker which comes back does not run a backlog."""
    assert schedule.next_due is not None
    due = schedule.next_due if schedule.next_due >= now - GRACE_SECONDS else None
    upcoming = next_after(schedule, max(schedule.next_due, now - GRACE_SECONDS))
    while upcoming is not None and upcoming <= now:
        due, upcoming = upcoming, next_after(schedule, upcoming)
    if due == schedule.next_due:
        return Turn(due, "", upcoming)
    if due is None and schedule.missed == "once":
        if next_after(schedule, schedule.next_due) == upcoming:
            return Turn(schedule.next_due, "", upcoming)
        due = now
    return Turn(due, f"No worker ran it from then until {local_time(schedule, due or now)}.", upcoming)


def first_due(schedule: Schedule, now: float) -> float:
    if (due := next_after(schedule.model_copy(update={"next_due": now}), now)) is None:
        raise faulty("cron", f'The cron line "{schedule.cron}" names a day that never comes.')
    return due


def next_after(schedule: Schedule, moment: float) -> float | None:
    # A trigger gives the first time at or after the one that it is asked about.
    after = datetime.fromtimestamp(moment, UTC) + timedelta(milliseconds=1)
    if schedule.every:
        start = datetime.fromtimestamp(schedule.next_due or moment, UTC)
        interval = IntervalTrigger(seconds=schedule.every, start_date=start, timezone=UTC)
        return float(interval.get_next_fire_time(None, after).timestamp())
    zone = zone_named(schedule.timezone)
    triggers, is_hourly = _cron(schedule.cron or "", zone)
    times = []
    for trigger in triggers:
        found = trigger.get_next_fire_time(None, after)
        # When clocks go back an hour comes twice, and a line that names its hours is due only in the first.
        while found and found.fold and not is_hourly:
            found = trigger.get_next_fire_time(None, found.astimezone(UTC) + timedelta(seconds=1))
        times += [found.timestamp()] if found else []
    # Once clocks have gone forward, APScheduler no longer sees the times of the skipped hour. The old clock shows them.
    old, new = (at.astimezone(zone).utcoffset() or timedelta() for at in (after - timedelta(hours=2), after))
    for trigger in _cron(schedule.cron or "", timezone(old))[0] if old < new else []:
        found = trigger.get_next_fire_time(None, after)
        times += [found.timestamp()] if found and found.replace(tzinfo=zone).utcoffset() == old else []
    return min(times, default=None)


def _cron(line: str, zone: tzinfo) -> tuple[list[CronTrigger], bool]:
    """The triggers of which any makes it due, and whether it is due in every hour."""
    written = line.strip().lower()
    if written.startswith("@") and written not in _NICKNAMES:
        raise faulty("cron", f'The cron line "{line}" names no time. Write five fields, or {", ".join(_NICKNAMES)}.')
    fields = _NICKNAMES.get(written, written).replace("?", "*").split()
    if len(fields) not in (5, 6):
        raise faulty(
            "cron", f'The cron line "{line}" needs five fields, as in "30 7 * * mon-fri", or six with seconds first.'
        )
    second, minute, hour, day, month, weekday = fields if len(fields) == 6 else ["0", *fields]
    try:
        weekdays = _weekdays(weekday)
        # APScheduler passes over whatever follows a month's name, such as a step.
        month = re.sub("|".join(_MONTHS), lambda name: str(_MONTHS.index(name[0]) + 1), month)
        # As in cron, and unlike APScheduler, a line that names both kinds of day is due on either.
        is_either = not day.startswith("*") and not weekday.startswith("*")
        days = [(day, "*"), ("*", weekdays)] if is_either else [(day, weekdays)]
        times = {"second": second, "minute": minute, "hour": hour, "month": month, "timezone": zone}
        return [CronTrigger(day=one, day_of_week=other, **times) for one, other in days], hour in ("*", "*/1", "0-23")
    except ValueError as error:
        raise faulty("cron", f'The cron line "{line}" cannot be read: {error}.') from None


def _weekdays(field: str) -> str:
    """By name, since cron counts from Sunday and APScheduler from Monday."""
    numbered = re.sub("|".join(_DAYS), lambda name: str(_DAYS.index(name[0])), field)
    days: list[str] = []
    for part in numbered.split(","):
        if not (found := re.fullmatch(r"(?:\*|([0-7])(?:-([0-7]))?)(?:/([1-7]))?", part)):
            raise ValueError(f"{field} is no day of the week. Write 0 to 7, where 0 and 7 are Sunday, or sun to sat")
        first = int(found[1] or 0)
        last = int(found[2] or (first if found[1] and not found[3] else 6))
        days += [_DAYS[day % 7] for day in range(first, last + (8 if last < first else 1), int(found[3] or 1))]
    return ",".join(dict.fromkeys(days))
