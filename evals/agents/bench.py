"""What every agent under test is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from langchain_core.language_models import BaseChatModel

from forethought.config.settings import Settings
from forethought.evals.cases import Case, Outcome, Stage
from forethought.evals.meter import Meter
from forethought.evals.records import Conditions

# Sends the user's next message in one conversation.
Talk = Callable[[str], Awaitable[None]]


@dataclass(frozen=True)
class Bench:
    case: Case
    stage: Stage
    chat: BaseChatModel
    meter: Meter
    # The agent fills this in as it goes, so that a timeout keeps what is known.
    outcome: Outcome
    workspace: Path
    home: Path
    conditions: Conditions
    # The user's own, for how their model is to be asked.
    settings: Settings
