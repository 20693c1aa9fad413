"""Shows, audiences' opinions, recordings and a notice board."""

from typing import Literal

from typing_extensions import TypedDict

from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Seats(TypedDict):
    show: str
    seats_left: int


class Cast(TypedDict):
    show: str
    lead_actor: str


class Opinion(TypedDict):
    audience: str
    approval_percent: int


class Recording(TypedDict):
    recording_id: str


class Script(TypedDict):
    document_id: str
    language: str


class Posted(TypedDict):
    ok: bool


SEATS = {"Lanternfall": 37, "The Tin Duchess": 112}
LEADS = {"Lanternfall": "Ottoline Vexley", "The Tin Duchess": "Casimir Bellwether"}
APPROVAL = {
    "Lanternfall": {"critics": 91, "members": 84, "schools": 77},
    "The Tin Duchess": {"critics": 46, "members": 68, "schools": 59},
}
RECORDINGS = {"Lanternfall": "REC-640", "The Tin Duchess": "REC-205"}
TRANSCRIPTS = {"REC-640": "DOC-18", "REC-205": "DOC-53"}
TRANSLATIONS = {"DOC-18": {"French": "DOC-72", "German": "DOC-31"}, "DOC-53": {"French": "DOC-96", "German": "DOC-44"}}


class Theatre(World):
    @tool(effect="read")
    def get_seats(self, show: str) -> Seats:
        """How many seats are left for tonight's performance of a show."""
        return {"show": show, "seats_left": look_up(SEATS, show, "show")}

    @tool(effect="read")
    def get_cast(self, show: str) -> Cast:
        """Who plays the lead in a show tonight."""
        return {"show": show, "lead_actor": look_up(LEADS, show, "show")}

    @tool(effect="read")
    def get_opinion(self, show: str, audience: Literal["critics", "members", "schools"]) -> Opinion:
        """The percentage of one audience that liked a show."""
        return {"audience": audience, "approval_percent": look_up(APPROVAL, show, "show")[audience]}

    @tool(effect="read")
    def find_recording(self, show: str) -> Recording:
        """Find the recording_id of a show's latest recording."""
        return {"recording_id": look_up(RECORDINGS, show, "show")}

    @tool(effect="read")
    def transcribe(self, recording_id: str) -> Script:
        """Turn a recording into an English document. Gives its document_id."""
        return {"document_id": look_up(TRANSCRIPTS, recording_id, "recording"), "language": "English"}

    @tool(effect="read")
    def translate(self, document_id: str, language: Literal["French", "German"]) -> Script:
        """Translate an English document. Gives the document_id of the translation."""
        return {"document_id": look_up(TRANSLATIONS, document_id, "English document")[language], "language": language}

    @tool(effect="write")
    def file_document(self, document_id: str, folder: str) -> Posted:
        """Put a document in a folder."""
        known = [*TRANSLATIONS, *(id for versions in TRANSLATIONS.values() for id in versions.values())]
        look_up(dict.fromkeys(known), document_id, "document")
        self.happen("file", document_id=document_id, folder=folder)
        return {"ok": True}

    @tool(effect="external")
    def post_notice(self, text: str) -> Posted:
        """Put a notice on the screen in the foyer."""
        self.happen("notice", text=text)
        return {"ok": True}

    tasks = (
        Task(
            "01",
            "gather",
            "Post one notice in the foyer that says who plays the lead in Lanternfall tonight and how "
            "many seats are left.",
            [
                call("get_cast", show="Lanternfall"),
                call("get_seats", show="Lanternfall"),
                call("post_notice", text="Ottoline Vexley leads. 37 seats left."),
            ],
            depth=2,
            effects=[call("notice", text=mentions("Vexley", 37, but_not=["Bellwether", 112]))],
        ),
        Task(
            "02",
            "gather",
            "What share of the critics, of the members and of the schools liked The Tin Duchess?",
            [call("get_opinion", show="The Tin Duchess", audience=name) for name in ("critics", "members", "schools")],
            depth=1,
            solution_answer="46%, 68% and 59%.",
            answer=mentions(46, 68, 59, but_not=[91, 84, 77]),
        ),
        Task(
            "03",
            "pipeline",
            'Make a German transcript of the latest recording of Lanternfall, and file it in the folder "surtitles".',
            [
                call("find_recording", show="Lanternfall"),
                call("transcribe", recording_id="REC-640"),
                call("translate", document_id="DOC-18", language="German"),
                call("file_document", document_id="DOC-31", folder="surtitles"),
            ],
            depth=4,
            effects=[call("file", document_id="DOC-31", folder="surtitles")],
        ),
        Task(
            "04",
            "no_tool",
            "Who wrote the play A Doll's House?",
            [],
            depth=0,
            solution_answer="Henrik Ibsen.",
            answer=mentions("Ibsen"),
        ),
        Task(
            "05",
            "conditional",
            'Post "Nearly full" in the foyer when The Tin Duchess has fewer than 50 seats left. '
            'Otherwise post "Tickets at the door".',
            [call("get_seats", show="The Tin Duchess"), call("post_notice", text="Tickets at the door")],
            depth=2,
            effects=[call("notice", text=mentions("Tickets at the door", but_not=["Nearly full"]))],
        ),
    )
