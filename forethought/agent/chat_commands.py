"""What a chat takes as a command to the agent itself, and not as a request."""

from forethought.agent.memory import UserMemory
from forethought.errors import InputError

HELP = "/set_preference NAME VALUE sets a preference, such as style concise, and /remember TEXT adds a memory."


async def obey(memory: UserMemory, message: str) -> str | None:
    """The reply to show, or None if the message is no command."""
    match message.split(maxsplit=2):
        case ["/set_preference"]:
            preferences = [f"{name}: {value}" for name, value in (await memory.profile()).items()]
            return "\n".join(preferences) or "No preference is set. Try: /set_preference style concise"
        case ["/set_preference", name, *value]:
            await memory.set_preference(name, *value)
            return (
                f"Your preference for {name} is now: {value[0].strip()}"
                if value
                else f"You have no preference for {name}."
            )
        case ["/remember"]:
            raise InputError("Say what to remember, as in: /remember Deliveries to Ghent go by rail.")
        case ["/remember", *_]:
            added = await memory.add(message.strip().removeprefix("/remember"))
            return f"Remembered, as memory {added.id}."
    return None
