from datetime import datetime

import pytest

from forethought.errors import ToolError


@pytest.mark.parametrize("name", ["Asia/Tokyo", "tokyo"])
async def test_the_time_is_given_in_a_named_zone(call, name):
    moment = await call("now", timezone=name)
    assert moment["iso"] == f"{moment['date']}T{moment['time']}+09:00"
    assert (moment["timezone"], moment["weekday"]) == ("Asia/Tokyo", f"{datetime.fromisoformat(moment['iso']):%A}")


async def test_local_time_carries_its_offset(call):
    assert datetime.fromisoformat((await call("now"))["iso"]).utcoffset() == datetime.now().astimezone().utcoffset()


async def test_an_unknown_zone_gets_a_suggestion(call):
    with pytest.raises(ToolError, match="Europe/Brussels"):
        await call("now", timezone="Europe/Brusels")
