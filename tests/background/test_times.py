from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forethought import InputError, Schedule
from forethought.background.times import first_due, next_after, turn_of
from forethought.state.background import local_time

BERLIN = ZoneInfo("Europe/Berlin")


def schedule(**fields):
    return Schedule(name="s", request="Hi", workspace=".", **{"timezone": "Europe/Berlin"} | fields)


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).timestamp()


def times(cron, start, count):
    one, moment, found = schedule(cron=cron), at(start), []
    for _ in range(count):
        found.append(local_time(one, moment := next_after(one, moment))[5:].replace(":00 ", " "))
    return found


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("0 9 * * *", "2027-03-27", ["03-27 09:00 CET", "03-28 09:00 CEST", "03-29 09:00 CEST"]),
        ("30 2 * * *", "2027-03-27", ["03-27 02:30 CET", "03-28 03:30 CEST", "03-29 02:30 CEST"]),
        ("15,45 2 * * *", "2027-03-28", ["03-28 03:15 CEST", "03-28 03:45 CEST", "03-29 02:15 CEST"]),
        ("30 2 * * *", "2027-03-28 03:10", ["03-28 03:30 CEST", "03-29 02:30 CEST"]),
        ("30 2 * * *", "2027-10-30", ["10-30 02:30 CEST", "10-31 02:30 CEST", "11-01 02:30 CET"]),
        ("30 * * * *", "2027-10-31 02:00", ["10-31 02:30 CEST", "10-31 02:30 CET", "10-31 03:30 CET"]),
        ("@hourly", "2027-10-31 02:00", ["10-31 02:00 CET", "10-31 03:00 CET"]),
        ("@daily", "2027-03-27 09:00", ["03-28 00:00 CET", "03-29 00:00 CEST"]),
        (" @Midnight ", "2027-01-01 09:00", ["01-02 00:00 CET"]),
        ("@weekly", "2027-01-01", ["01-03 00:00 CET", "01-10 00:00 CET"]),
        ("@monthly", "2027-01-02", ["02-01 00:00 CET", "03-01 00:00 CET"]),
        ("@yearly", "2027-01-02", ["01-01 00:00 CET"]),
        ("@annually", "2027-06-02", ["01-01 00:00 CET"]),
        ("0 8 * * 0", "2027-01-01", ["01-03 08:00 CET", "01-10 08:00 CET"]),
        ("0 8 * * 6-7", "2027-01-01", ["01-02 08:00 CET", "01-03 08:00 CET", "01-09 08:00 CET"]),
        ("0 8 * * FRI-Mon", "2027-01-02 09:00", ["01-03 08:00 CET", "01-04 08:00 CET", "01-08 08:00 CET"]),
        ("0 8 5 jan mon", "2027-01-01", ["01-04 08:00 CET", "01-05 08:00 CET", "01-11 08:00 CET"]),
        ("0 8 1 jan-dec/3 *", "2027-01-02", ["04-01 08:00 CEST", "07-01 08:00 CEST"]),
        ("*/20 0 8 * * ?", "2027-01-01", ["01-01 08:00 CET", "01-01 08:00:20 CET", "01-01 08:00:40 CET"]),
    ],
)
def test_cron_keeps_local_time_and_cron_s_own_rules(cron, start, expected):
    assert times(cron, start, len(expected)) == expected


@given(
    st.sampled_from(["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "UTC"]),
    st.integers(0, 23),
    st.integers(0, 365),
)
def test_a_daily_line_is_due_once_on_every_day(zone, hour, day):
    one = schedule(cron=f"15 {hour} * * *", timezone=zone)
    moment, days = at("2027-01-01") + day * 86_400, []
    for _ in range(20):
        days.append(datetime.fromtimestamp(moment := next_after(one, moment), ZoneInfo(zone)).date())
    assert days == [days[0] + timedelta(days=n) for n in range(20)]


@pytest.mark.parametrize(
    ("missed", "now", "due", "were_missed"),
    [
        ("skip", "01 07:00:30", "01 07:00:00", False),
        ("skip", "01 09:00:00", None, True),
        ("once", "01 09:00:00", "01 07:00:00", False),
        ("once", "04 09:00:00", "04 09:00:00", True),
        ("skip", "04 07:00:20", "04 07:00:00", True),
    ],
)
def test_missed_times_give_one_late_run_or_none(missed, now, due, were_missed):
    turn = turn_of(schedule(cron="0 7 * * *", missed=missed, next_due=at("2027-01-01 07:00")), at(f"2027-01-{now}"))
    assert (turn.due, bool(turn.missed)) == (due and at(f"2027-01-{due}"), were_missed)
    assert turn.next_due == at(f"2027-01-0{int(now[:2]) + 1} 07:00")


@given(st.integers(1, 100_000), st.floats(0, 10**7), st.floats(1.7e9, 1.9e9))
def test_an_interval_does_not_drift_however_late_the_worker_is(every, late, start):
    turn = turn_of(schedule(every=every, next_due=start), start + late)
    laps = (turn.next_due - start) / every
    assert turn.due is not None and start + late < turn.next_due <= start + late + every + 0.01
    assert laps == pytest.approx(round(laps), abs=0.001)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"cron": "daily"}, "needs five fields"),
        ({"cron": "@reboot"}, "@hourly, @daily"),
        ({"cron": "61 * * * *"}, "cannot be read"),
        ({"cron": "0 0 * * 8"}, "no day of the week"),
        ({"cron": "0 0 30 2 *"}, "never comes"),
        ({"cron": "0 0 * * *", "timezone": "europe/berlim"}, 'Did you mean "Europe/Berlin"'),
    ],
)
def test_a_faulty_time_is_explained(fields, cause):
    with pytest.raises(InputError, match=cause):
        first_due(schedule(**fields), at("2027-01-01"))


@pytest.mark.parametrize(
    ("given", "seconds"), [("90", 90), ("1h30m", 5400), ("2 Days", 172_800), (timedelta(minutes=1), 60)]
)
def test_an_interval_is_read_as_people_write_it(given, seconds):
    assert schedule(every=given).every == seconds
