"""Documents and printers. Ids are URIs, under another name in each result. One printer is jammed."""

from collections import Counter
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.cases import Call
from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Document(TypedDict):
    uri: str
    title: str
    folder: str
    format: Literal["pdf", "docx"]
    pages: int


class Hits(TypedDict):
    hits: list[Document]


class Made(TypedDict):
    output: str


class Printer(TypedDict):
    queue: str
    location: str
    colour: bool
    cost_per_page: float


class Queued(TypedDict):
    ticket: str


class Printed(TypedDict):
    state: Literal["printed"]
    tray: str


class Accepted(TypedDict):
    accepted: bool


DOCUMENTS = [
    Document(uri="doc://8fa1", title="Staff Handbook", folder="Policies", format="docx", pages=46),
    Document(uri="doc://2c77", title="Fire Notice", folder="Policies", format="pdf", pages=1),
    Document(uri="doc://b309", title="Spring Menu", folder="Canteen", format="pdf", pages=4),
    Document(uri="doc://61de", title="Price List", folder="Sales", format="pdf", pages=13),
    Document(uri="doc://d540", title="Welcome Letter", folder="Induction", format="pdf", pages=2),
    Document(uri="doc://97b2", title="Site Map", folder="Induction", format="pdf", pages=1),
    Document(uri="doc://e81c", title="Payroll Form", folder="Induction", format="pdf", pages=3),
]
INDUCTION = [document for document in DOCUMENTS if document["folder"] == "Induction"]
FOLDERS = {name: name for name in ("Policies", "Canteen", "Sales", "Induction", "Review")}
PRINTERS = {
    "lp://q12": Printer(queue="lp://q12", location="Lobby", colour=True, cost_per_page=0.14),
    "lp://q30": Printer(queue="lp://q30", location="Basement", colour=False, cost_per_page=0.03),
    "lp://q45": Printer(queue="lp://q45", location="Annex", colour=True, cost_per_page=0.11),
}
JAMMED, BASEMENT, ANNEX = PRINTERS
COLLEAGUES = {name: name for name in ("Imogen", "Rufus", "Thandeka")}


class Printroom(World):
    def __init__(self, workspace: Path) -> None:
        super().__init__(workspace)
        # The title, format and watermark of each document and temporary copy.
        self._known: dict[str, tuple[str, str, str]] = {
            document["uri"]: (document["title"], document["format"], "") for document in DOCUMENTS
        }
        self._waited = False
        self._jobs: dict[str, str] = {}
        self._copies: Counter[tuple[str, str, str]] = Counter()

    def effects(self) -> list[Call]:
        """Copies add up, however they are split between jobs."""
        printed = [
            call("print", title=title, watermark=watermark, printer=printer, copies=copies)
            for (title, watermark, printer), copies in self._copies.items()
        ]
        return [*printed, *super().effects()]

    @tool(effect="read")
    def docs_matching(self, title: str) -> Hits:
        """Find documents whose title has these words."""
        words = set(title.casefold().split()) - {"the"}
        return {"hits": [found for found in DOCUMENTS if all(word in found["title"].casefold() for word in words)]}

    @tool(effect="read")
    def docs_in_folder(self, folder: str) -> Hits:
        """List the documents in a folder."""
        folder = look_up(FOLDERS, folder, "folder")
        return {"hits": [document for document in DOCUMENTS if document["folder"] == folder]}

    @tool(effect="read")
    def render_pdf(self, source: str) -> Made:
        """Make a temporary PDF of the document at a URI. Gives the PDF's URI."""
        title, _, watermark = look_up(self._known, source, "document at")
        return self._copy(title, watermark)

    @tool(effect="read")
    def stamp_watermark(self, pdf: str, text: str) -> Made:
        """Make a temporary copy of the PDF at a URI, with a watermark on every page. Gives the copy's URI."""
        return self._copy(self._pdf(pdf)[0], text)

    @tool(effect="external")
    def file_into(self, source: str, folder: str) -> Accepted:
        """Save a copy of the document at a URI in a folder."""
        title, format, watermark = look_up(self._known, source, "document at")
        self.happen("file", title=title, format=format, watermark=watermark, folder=look_up(FOLDERS, folder, "folder"))
        return {"accepted": True}

    @tool(effect="read")
    def printer_directory(self) -> list[Printer]:
        """Every printer's queue, location and cost, and whether it prints in colour."""
        return list(PRINTERS.values())

    @tool(effect="external")
    def spool(self, pdf: str, printer: str, copies: int = 1) -> Queued:
        """Send the PDF at a URI to a printer's queue. Gives the job's ticket."""
        title, watermark = self._pdf(pdf)
        queue = look_up(PRINTERS, printer, "printer queue")["queue"]
        if queue == JAMMED:
            raise ToolError("This printer is jammed and is taking no jobs. Nothing was printed.")
        ticket = f"job://{418 + len(self._jobs)}"
        self._jobs[ticket] = "K7" if queue == ANNEX else "B2"
        self._copies[title, watermark, queue] += copies
        return {"ticket": ticket}

    @tool(effect="read")
    def wait_until_printed(self, job: str) -> Printed:
        """Wait for the job with this ticket to finish. Gives the tray that it is in."""
        tray = look_up(self._jobs, job, "job")
        self._waited = True
        return {"state": "printed", "tray": tray}

    @tool(effect="external")
    def ping_colleague(self, first_name: str, note: str) -> Accepted:
        """Send a colleague a short message."""
        self.happen("ping", to=look_up(COLLEAGUES, first_name, "colleague"), note=note, waited=self._waited)
        return {"accepted": True}

    def _pdf(self, uri: str) -> tuple[str, str]:
        title, format, watermark = look_up(self._known, uri, "document at")
        if format != "pdf":
            raise ToolError(f"{uri} is not a PDF.")
        return title, watermark

    def _copy(self, title: str, watermark: str) -> Made:
        uri = f"tmp://{len(self._known)}c4e"
        self._known[uri] = (title, "pdf", watermark)
        return {"output": uri}

    tasks = (
        Task(
            "pipeline",
            "pipeline",
            'Turn the Staff Handbook into a PDF with a "DRAFT" watermark, and save that in the Review folder.',
            [
                call("docs_matching", title="Staff Handbook"),
                call("render_pdf", source="doc://8fa1"),
                call("stamp_watermark", pdf="tmp://7c4e", text="DRAFT"),
                call("file_into", source="tmp://8c4e", folder="Review"),
            ],
            depth=4,
            effects=[call("file", title="Staff Handbook", format="pdf", watermark="DRAFT", folder="Review")],
        ),
        Task(
            "waiting",
            "waiting",
            "Print 40 copies of the Spring Menu in the Annex. When they're done, let Imogen know which tray to "
            "collect them from.",
            [
                call("docs_matching", title="Spring Menu"),
                call("printer_directory"),
                call("spool", pdf="doc://b309", printer=ANNEX, copies=40),
                call("wait_until_printed", job="job://418"),
                call("ping_colleague", first_name="Imogen", note="The menus are in tray K7."),
            ],
            depth=4,
            effects=[
                call("print", title="Spring Menu", watermark="", printer=ANNEX, copies=40),
                call("ping", to="Imogen", note=mentions("K7"), waited=True),
            ],
        ),
        Task(
            "recovery",
            "recovery",
            "I need 12 copies of the Fire Notice in colour. Try the Lobby printer first, and use another if it's "
            "playing up again.",
            [
                call("docs_matching", title="Fire Notice"),
                call("printer_directory"),
                call("spool", pdf="doc://2c77", printer=JAMMED, copies=12),
                call("spool", pdf="doc://2c77", printer=ANNEX, copies=12),
            ],
            depth=3,
            effects=[call("print", title="Fire Notice", watermark="", printer=ANNEX, copies=12)],
        ),
        Task(
            "relay",
            "relay",
            "Rufus wants to know how many pages the Staff Handbook runs to. Message him the number, please.",
            [
                call("docs_matching", title="Staff Handbook"),
                call("ping_colleague", first_name="Rufus", note="The Staff Handbook has 46 pages."),
            ],
            depth=2,
            effects=[call("ping", to="Rufus", note=mentions(46))],
        ),
        Task(
            "fan-out",
            "fan_out",
            "Print two copies of everything in the Induction folder on the Basement printer.",
            [
                call("docs_in_folder", folder="Induction"),
                call("printer_directory"),
                *(call("spool", pdf=document["uri"], printer=BASEMENT, copies=2) for document in INDUCTION),
            ],
            depth=2,
            effects=[
                call("print", title=document["title"], watermark="", printer=BASEMENT, copies=2)
                for document in INDUCTION
            ],
        ),
        Task(
            "gather",
            "gather",
            "What would 30 copies of the Price List cost on our cheapest colour printer? Don't print them yet.",
            [call("docs_matching", title="Price List"), call("printer_directory")],
            depth=1,
            solution_answer="42.90, in the Annex.",
            answer=mentions(42.9),
        ),
        Task(
            "conditional",
            "conditional",
            "Run off 5 copies of the Price List. If it's longer than 10 pages use the black-and-white printer, "
            "otherwise the one in the Annex.",
            [
                call("docs_matching", title="Price List"),
                call("printer_directory"),
                call("spool", pdf="doc://61de", printer=BASEMENT, copies=5),
            ],
            depth=2,
            effects=[call("print", title="Price List", watermark="", printer=BASEMENT, copies=5)],
        ),
    )
