"""The graph's state. It stays small: the transcript, step status and results live in SQL."""

from typing import Annotated, Any, Literal, cast

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from pydantic import BaseModel, Field

from forethought.state.plan import Plan
from forethought.state.recalled import Recalled
from forethought.state.recipe import Recipe
from forethought.state.run import Confidence, Halt, RunStatus

MESSAGE_WINDOW = 12

Update = dict[str, Any]


def recent_messages(old: Any, new: Any) -> list[AnyMessage]:
    return cast(list[AnyMessage], add_messages(old, new))[-MESSAGE_WINDOW:]


class AgentInput(BaseModel):
    """A message, or a recipe."""

    messages: Annotated[list[AnyMessage], recent_messages] = []
    recipe: Recipe | None = None


class AgentState(AgentInput):
    thread_id: str = ""
    run_id: str = ""
    status: RunStatus = "running"
    # The last message of the transcript. It outlives the turn.
    head: str = ""
    recalled: Recalled = Field(default_factory=Recalled)
    plan: Plan = Field(default_factory=Plan)
    # The learned plan that the first round was filled from.
    template_id: str = ""
    # What is wrong with the model's last reply, if that could not be made into steps.
    faults: list[str] = []
    # What the model must be told.
    problems: list[str] = []
    # Whether the last reply failed the check, and so never ran.
    plan_is_faulty: bool = False
    # The model's replies that had calls, and how many of the latest got nowhere.
    rounds: int = 0
    failed_replans: int = 0
    # Whether an answer has been sent back for a required tool, and the tools that have waited for a verification.
    reminded: bool = False
    verified: list[str] = []
    # The latest round that was critiqued, and the one after which the run gave up, in circles or unable to replan.
    critiqued: int = 0
    given_up: int | None = None
    # How sure the model was of its words, in each reply that came with log-probabilities.
    certainties: list[float] = []
    # Whether low confidence has led to a check or a question already, and the question that is to be put.
    doubt_raised: bool = False
    question: str = ""
    # What the recipe asks for beyond a plain run, and the node that goes on once a person has answered it.
    needs: list[Literal["servers", "data", "checks"]] = []
    waits_in: Literal["connecting", "checking"] | None = None
    checks_run: int = 0
    checks_failed: int = 0
    # Why the run fell short although it has an answer: a recipe's check or a phase's criterion was not met.
    unmet: str = ""
    unmet_status: RunStatus = "failed"
    # A draft, until `status` says that the run has ended.
    answer: str | None = None
    # The digest of a big one. A checkpoint then has only its start, and a node is given all of it.
    stored_answer: str = ""
    confidence: Confidence | None = None
    halt: Halt | None = None

    @property
    def has_given_up(self) -> bool:
        return self.given_up == self.plan.round
