"""The date and time."""

from datetime import UTC, datetime
from difflib import get_close_matches
from zoneinfo import ZoneInfo, available_timezones

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.tools.functions import tool


class Moment(TypedDict):
    iso: str
    date: str
    time: str
    weekday: str
    timezone: str


@tool(effect="read")
def now(timezone: str | None = None) -> Moment:
    """The current date and time, locally or in a zone such as Asia/Tokyo."""
    moment = datetime.now(UTC).astimezone(_find_zone(timezone) if timezone else None)
    return {
        "iso": moment.isoformat(timespec="seconds"),
        "date": moment.date().isoformat(),
        "time": moment.strftime("%H:%M:%S"),
        "weekday": moment.strftime("%A"),
        "timezone": str(moment.tzinfo),
    }


def _find_zone(name: str) -> ZoneInfo | None:
    wanted = name.strip().replace(" ", "_").lower()
    if wanted == "local":
        return None
    zones = {zone.lower(): zone for zone in sorted(available_timezones())}
    # Etc/GMT+2 is two hours behind GMT, so it must not answer to "GMT+2".
    cities = {key.rpartition("/")[2]: zone for key, zone in zones.items() if not key.startswith("etc/")}
    known = cities | zones
    if wanted not in known:
        close = get_close_matches(wanted, known, n=1, cutoff=0.75)
        raise ToolError(
            f'"{name}" is not a time zone. Use a name such as {known[close[0]] if close else "Asia/Tokyo"}.'
        )
    return ZoneInfo(known[wanted])
