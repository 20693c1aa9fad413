from forethought.learning.shapes import store_shapes
from forethought.memory.forgetting import forget_if_overtaken
from forethought.runtime.services import Services
from forethought.state.graph import AgentState, Update
from forethought.system.threads import in_thread


async def knowledge_extraction(state: AgentState, services: Services) -> Update:
    """Store what the turn has shown. What takes a model call is left until the caller has the answer."""
    run, lease = services.recorder.run, services.recorder.lease
    own = {key: entry for key, entry in services.entries.items() if entry.is_own}
    entries = list(own.values())

    def store() -> None:
        with lease.write() as connection:
            store_shapes(connection, lease.user, entries, services.tools)
            kept = services.notes.turns.keep(connection, run, entries)
            services.learner.learn(connection, run, state, own)
            forget_if_overtaken(services.notes.turns.memories, connection, run.id)
        services.recorder.afterwards.extend(services.notes.jobs(run, entries, kept))

    await in_thread(store)
    return {}
