"""What a strategy, a mode or a constraint asks of the planner. The default asks nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Approach:
    # Lines that stand beside the request.
    notes: tuple[str, ...] = ()
    # The strategies that it may choose in place of a plan, and when each fits.
    strategies: Mapping[str, str] = field(default_factory=dict)
    must_use_tools: bool = False
    one_step: bool = False
    # Whether a step may have a chance, preconditions and outcomes, and whether it may stand in for the one before.
    with_uncertainty: bool = False
    with_fallbacks: bool = False

    def told(self, *notes: str) -> "Approach":
        return replace(self, notes=(*self.notes, *filter(None, notes)))
