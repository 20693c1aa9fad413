"""What is kept from a member of a team, beyond the policy."""

from forethought.config.settings import Settings
from forethought.state.rules import Rule


def confinement(settings: Settings) -> list[Rule]:
    is_bare = settings.confined and not settings.sandbox
    return [Rule(action="deny", name="a team's shell needs the sandbox", tool="shell")] * is_bare
