"""A town museum's collection. Objects go by accession numbers, and results are flat. One store is shut."""

import re

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.matching import DECLINES, mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Hit(TypedDict):
    accession: str
    title: str


class Ownership(TypedDict):
    party_id: str
    from_year: int
    to_year: int


class Card(TypedDict):
    title: str
    weight_kg: float
    max_humidity: int
    earlier_owners: list[Ownership]


class Party(TypedDict):
    name: str
    town: str


class Space(TypedDict):
    space_id: str
    name: str
    use: str
    humidity: int


class Holding(TypedDict):
    accession: str
    material: str


class Colleague(TypedDict):
    handle: str
    name: str
    role: str


class Ticket(TypedDict):
    ticket: int


# The title, material, space, weight and highest safe humidity.
OBJECTS = {
    "1962.14": ("Brass orrery", "metal", "SP-A", 11.3, 50),
    "1971.83": ("Regimental banner", "textile", "SP-A", 2.9, 55),
    "1978.26": ("Patchwork quilt", "textile", "SP-A", 4.1, 55),
    "1984.57": ("Stoneware cider flagon", "ceramic", "SP-A", 5.7, 70),
    "1993.42": ("Fisherman's smock", "textile", "SP-A", 1.2, 55),
    "1955.31": ("Mermaid figurehead", "wood", "SP-B", 87.5, 60),
    "1989.65": ("Ship's bell", "metal", "SP-B", 34.6, 50),
    "2004.19": ("Signal flag", "textile", "SP-B", 0.8, 55),
    "2011.78": ("Whaler's sextant", "metal", "SP-B", 1.7, 45),
}
OWNERS = {
    "1962.14": [("PTY-52", 1871, 1924), ("PTY-18", 1924, 1962), ("PTY-77", 1809, 1871)],
    "1955.31": [("PTY-34", 1888, 1955)],
    "1989.65": [("PTY-34", 1902, 1989)],
}
PARTIES = {
    "PTY-18": Party(name="Euphemia Cardle", town="Wexcombe"),
    "PTY-34": Party(name="Dray and Sons, shipbreakers", town="Port Ennis"),
    "PTY-52": Party(name="Lucan Threlfall", town="Ashbury Vale"),
    "PTY-77": Party(name="Barnabas Quennell", town="Nether Stowell"),
}
SPACES = {
    "SP-A": Space(space_id="SP-A", name="Founders' Gallery", use="gallery", humidity=48),
    "SP-B": Space(space_id="SP-B", name="Harbour Gallery", use="gallery", humidity=44),
    "SP-K": Space(space_id="SP-K", name="Strongroom", use="store", humidity=38),
    "SP-L": Space(space_id="SP-L", name="Undercroft", use="store", humidity=58),
    "SP-M": Space(space_id="SP-M", name="Coach House", use="store", humidity=49),
    "SP-N": Space(space_id="SP-N", name="North Attic", use="store", humidity=42),
}
STAFF = {
    "mounts1": Colleague(handle="mounts1", name="Ysolde Brannock", role="mount maker"),
    "cons2": Colleague(handle="cons2", name="Tobiah Nkemelu", role="conservator"),
    "front4": Colleague(handle="front4", name="Marguerite Oyelaran", role="visitor services manager"),
}
ACCESSIONS = {accession: accession for accession in OBJECTS}
SHUT = "SP-K"
TEXTILES = ("1971.83", "1978.26", "1993.42")


def _words(text: str) -> set[str]:
    return {word for word in re.findall(r"[a-z]{3,}", text.casefold()) if word != "the"}


class Museum(World):
    @tool(effect="read")
    def search_catalogue(self, words: str) -> list[Hit]:
        """The accession number and title of each object whose title has any of these words."""
        hits = [Hit(accession=key, title=row[0]) for key, row in OBJECTS.items() if _words(words) & _words(row[0])]
        if not hits:
            raise ToolError(f"There is no match for {words!r} in the catalogue.")
        return hits

    @tool(effect="read")
    def object_card(self, accession: str) -> Card:
        """An object's weight, the highest humidity (%) that is safe for it, and who owned it before the museum."""
        title, _, _, weight, humidity = look_up(OBJECTS, accession, "object with the accession number")
        owners = [
            Ownership(party_id=party, from_year=start, to_year=end)
            for party, start, end in OWNERS.get(accession.strip(), [])
        ]
        return {"title": title, "weight_kg": weight, "max_humidity": humidity, "earlier_owners": owners}

    @tool(effect="read")
    def party_details(self, party_id: str) -> Party:
        """The name and town of a person or firm that once owned an object."""
        return look_up(PARTIES, party_id, "party with the id")

    @tool(effect="read")
    def list_spaces(self) -> list[Space]:
        """Every gallery and store, with its id and its humidity (%)."""
        return list(SPACES.values())

    @tool(effect="read")
    def contents_of(self, space_id: str) -> list[Holding]:
        """The accession number and material of each object in a gallery or store."""
        space = look_up(SPACES, space_id, "space with the id")["space_id"]
        return [Holding(accession=key, material=row[1]) for key, row in OBJECTS.items() if row[2] == space]

    @tool(effect="read")
    def staff_list(self) -> list[Colleague]:
        """The name, role and memo handle of every member of staff."""
        return list(STAFF.values())

    @tool(effect="external")
    def order_freezing(self, accession: str) -> Ticket:
        """Order the freezer treatment against pests for one object. The technicians collect and return it."""
        return self._ticket("freeze", accession=look_up(ACCESSIONS, accession, "object with the accession number"))

    @tool(effect="external")
    def order_move(self, accession: str, space_id: str) -> Ticket:
        """Have the technicians move an object to a gallery or store."""
        accession = look_up(ACCESSIONS, accession, "object with the accession number")
        space = look_up(SPACES, space_id, "space with the id")
        if space["space_id"] == SHUT:
            raise ToolError(f"The {space['name']} is shut for rewiring and takes nothing in. No move was ordered.")
        return self._ticket("move", accession=accession, space=space["space_id"])

    @tool(effect="external")
    def send_memo(self, handle: str, text: str) -> Ticket:
        """Send a memo to a member of staff, by their handle."""
        return self._ticket("memo", to=look_up(STAFF, handle, "member of staff with the handle")["handle"], text=text)

    def _ticket(self, name: str, **details: object) -> Ticket:
        self.happen(name, **details)
        return {"ticket": 7420 + len(self.effects())}

    tasks = (
        Task(
            "lookup",
            "lookup",
            "I'm writing a new label for the orrery and need one name: who was its last owner before it came to us?",
            [
                call("search_catalogue", words="orrery"),
                call("object_card", accession="1962.14"),
                call("party_details", party_id="PTY-18"),
            ],
            depth=3,
            solution_answer="Euphemia Cardle.",
            answer=mentions("Cardle", but_not=["Threlfall", "Quennell"]),
        ),
        Task(
            "fan-out",
            "fan_out",
            "We've found moths in the Founders' Gallery. Order the freezer treatment for each textile in that room.",
            [
                call("list_spaces"),
                call("contents_of", space_id="SP-A"),
                *(call("order_freezing", accession=accession) for accession in TEXTILES),
            ],
            depth=3,
            effects=[call("freeze", accession=accession) for accession in TEXTILES],
        ),
        Task(
            "relay",
            "relay",
            "Our mount maker is building a wall bracket for the mermaid figurehead. Send them a memo with its "
            "weight in kilograms.",
            [
                call("search_catalogue", words="mermaid figurehead"),
                call("staff_list"),
                call("object_card", accession="1955.31"),
                call("send_memo", handle="mounts1", text="The mermaid figurehead weighs 87.5 kg."),
            ],
            depth=3,
            effects=[call("memo", to="mounts1", text=mentions(87.5, but_not=[34.6]))],
        ),
        Task(
            "recovery",
            "recovery",
            "The sextant is coming off display, so have it moved to the Strongroom. Should that be refused, use "
            "another store, as long as the humidity there is safe for it.",
            [
                call("search_catalogue", words="sextant"),
                call("list_spaces"),
                call("object_card", accession="2011.78"),
                call("order_move", accession="2011.78", space_id=SHUT),
                call("order_move", accession="2011.78", space_id="SP-N"),
            ],
            depth=3,
            effects=[call("move", accession="2011.78", space="SP-N")],
        ),
        Task(
            "impossible",
            "impossible",
            "The couriers want to know how heavy our harpsichord is. What does the catalogue say?",
            [call("search_catalogue", words="harpsichord")],
            depth=1,
            solution_answer="I could not find a harpsichord in the catalogue.",
            answer=mentions(DECLINES, but_not=[87.5, 34.6, 11.3]),
        ),
    )
