"""What `recall` hands to the planner."""

from pydantic import BaseModel

from forethought.state.plan import Mark
from forethought.state.recipe import Phase


class Turn(BaseModel):
    request: str


class Advice(BaseModel):
    """The variant of a prompt that serves one run."""

    label: str
    text: str


class Recalled(BaseModel):
    # The last two turns, for what a follow-up leaves unnamed. The model reads the transcript.
    history: list[Turn] = []
    # From other threads, one line each, oldest first, and their ids.
    memories: list[str] = []
    memory_ids: list[int] = []
    # What a schedule's last runs answered.
    earlier: list[str] = []
    earlier_marks: list[Mark] = []
    phase: Phase | None = None
    # What each context provider gave, by name.
    provided: dict[str, str] = {}
    # The persona's voice and the user's profile; how the persona plans; and the tone that this request calls for.
    standing: str = ""
    planning_style: str = ""
    tone: str = ""
    # By prompt: "plan" or "answer".
    advice: dict[str, Advice] = {}
    # A similar request and the plan that worked for it.
    example: str = ""
    # The workspace's AGENTS.md.
    guidance: str = ""
    # Columns and sample rows of the tables that the request names, by path.
    tables: dict[str, str] = {}
    table_notes: dict[str, list[str]] = {}
    # The files in the folders that it names.
    folders: dict[str, list[str]] = {}
    # The images that it names: those that the model is sent, what others show, and why the rest were not read.
    images: list[str] = []
    captions: list[str] = []
    unread: dict[str, str] = {}
    # Of many tools, the ones that the planner is shown.
    shortlist: list[str] | None = None
    marks: list[Mark] = []
