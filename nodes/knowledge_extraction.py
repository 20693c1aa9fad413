from forethought.memory.episodes import store_episode
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.storage.database import in_thread


async def knowledge_extraction(state: AgentState, services: Services) -> Update:
    """Store the turn as an episode. The answer has been delivered by now."""
    keeper = services.keeper
    await in_thread(store_episode, keeper.lease, keeper.run, services.entries.values(), services.tools)
    return {}
