from contextlib import closing

import pytest
from sqlalchemy import insert, make_url

from forethought.errors import StorageUnavailable
from forethought.memory.profile import read_profile, set_preference
from forethought.storage.database import Database
from forethought.storage.tables import preferences


@pytest.mark.parametrize("server", ["postgres", "mysql"])
def test_a_writer_that_stalls_loses_its_write_and_holds_up_nobody_for_good(request, server):
    url = make_url(request.getfixturevalue(f"{server}_url"))
    with closing(Database(url)) as other, closing(Database(url, takeover_seconds=2)) as database:
        # PostgreSQL goes by the patience of the one who waits, and MySQL by that of the one who stalls.
        stalling, waiting = (other, database) if server == "postgres" else (database, other)
        with pytest.raises(StorageUnavailable), stalling.for_user("ann").write() as connection:
            connection.execute(insert(preferences), {"user": "ann", "name": "stalled", "value": "x"})
            set_preference(waiting.for_user("ann"), "ann", "waited", "x")
        assert list(read_profile(stalling, "ann")) == ["waited"]
