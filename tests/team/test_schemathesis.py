import asyncio
import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.execution.kit import answer

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", 8))


@pytest.mark.filterwarnings("ignore::hypothesis.errors.HypothesisWarning")
async def test_no_generated_request_is_a_server_error(postgres_url, serve):
    team = {"requests_per_minute": 10**6}
    served = await serve([answer("Hello.")] * 999, database_url=postgres_url, team=team)
    ann = served.client("ann")
    run = await ann.run("Hi")
    known = {"thread_id": run["thread_id"], "run_id": run["run_id"], "name": "daily"}
    await ann.post("/v1/schedules", json={"name": "daily", "request": "Hi", "every": "1d"})
    schema = schemathesis.openapi.from_dict((await ann.get("/openapi.json")).json())
    statuses = set()

    def try_out(operation):
        cases = operation.as_strategy() | operation.as_strategy(generation_mode=GenerationMode.NEGATIVE)

        @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(cases, st.booleans())
        def one(case, is_known):
            if is_known and case.path_parameters and case.method != "DELETE":
                case.path_parameters |= {name: known[name] for name in known.keys() & case.path_parameters}
            if case.path == "/v1/events":
                case.query = {**(case.query or {}), "follow": "false"}
            reply = case.call(base_url=served.url, headers={"Authorization": ann.headers["Authorization"]})
            statuses.add(reply.status_code)
            assert reply.status_code < 500, reply.text

        one()

    for operation in schema.get_all_operations():
        await asyncio.to_thread(try_out, operation.ok())
    assert {200, 201, 204, 404, 422} <= statuses
