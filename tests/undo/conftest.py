import pytest

from tests.execution.kit import agent_for


@pytest.fixture
async def agent(workspace):
    async with agent_for(workspace) as agent:
        yield agent
