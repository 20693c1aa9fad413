"""What `recall` hands to the planner."""

from pydantic import BaseModel

from forethought.state.ledger import Entry
from forethought.state.plan import Mark
from forethought.state.recipe import Phase
from forethought.text.display import short_text

READ_SKILL = "read_skill"
# The key of a ledger's row that holds a folder's instruction files begins with this.
NESTED = "(instructions)"
# The most that the list of skills takes of a prompt: a share, at about three characters a token, and in characters.
SKILLS_SHARE = 0.1
SKILLS_CHARACTERS = 16_000


def is_standing(row: Entry) -> bool:
    """Whether its result is instructions that hold for the rest of the work: a skill's, or a folder's."""
    is_a_skill = row.tool == READ_SKILL and isinstance(row.result, dict) and "folder" in row.result
    return row.status == "done" and (is_a_skill or row.key.startswith(NESTED))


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
    # The workspace's own instruction files, and each skill's description by its name.
    guidance: str = ""
    skills: dict[str, str] = {}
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

    def skill_lines(self, prompt_tokens: int) -> list[str]:
        """Every skill is named. The longest descriptions are cut until the list fits."""
        room = min(int(prompt_tokens * SKILLS_SHARE * 3), SKILLS_CHARACTERS) - sum(map(len, self.skills))
        lengths, width = sorted(map(len, self.skills.values())), 0
        for place, length in enumerate(lengths):
            width = min(length, max(room // (len(lengths) - place), 0))
            if width < length:
                break
            room -= length
        return [f"{name}: {short_text(text, width)}" if width else name for name, text in self.skills.items()]
