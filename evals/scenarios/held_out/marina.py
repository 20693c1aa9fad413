"""A harbour office. Results nest their records, and a hull number goes by a different field name in each."""

from typing import Literal

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.matching import DECLINES, mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Vessel(TypedDict):
    hull_no: str
    name: str
    length_m: float
    lying_at: str


class Register(TypedDict):
    count: int
    vessels: list[Vessel]


class Berth(TypedDict):
    number: str
    pontoon: str
    max_length_m: float
    occupant: str | None
    meter: str


class Pontoon(TypedDict):
    name: str
    gate_code: str
    berths: list[Berth]


class Reading(TypedDict):
    unbilled_kwh: int
    unbilled_pounds: float


class Policy(TypedDict):
    insurer: str
    liability_pounds: int
    status: Literal["current", "lapsed"]


class Cover(TypedDict):
    policies: list[Policy]


class Fob(TypedDict):
    serial: str
    held_by: Literal["owner", "crew"]


class Fobs(TypedDict):
    issued: list[Fob]


class Logged(TypedDict):
    logged: bool


VESSELS = {
    vessel["hull_no"]: vessel
    for vessel in (
        Vessel(hull_no="H-5812", name="Tamarisk", length_m=9.8, lying_at="B14"),
        Vessel(hull_no="H-2075", name="Sea Holly", length_m=11.2, lying_at="B27"),
        Vessel(hull_no="H-9346", name="Pipistrelle", length_m=10.4, lying_at="B31"),
        Vessel(hull_no="H-4490", name="Slow Match", length_m=12.6, lying_at="B52"),
        Vessel(hull_no="H-7163", name="Ondine", length_m=8.1, lying_at="B58"),
        Vessel(hull_no="H-3627", name="Fair Copy", length_m=13.3, lying_at="B66"),
    )
}
OCCUPANTS = {vessel["lying_at"]: hull for hull, vessel in VESSELS.items()}
BERTHS = {
    number: Berth(number=number, pontoon=pontoon, max_length_m=length, occupant=OCCUPANTS.get(number), meter=meter)
    for number, pontoon, length, meter in (
        ("B14", "Dunlin", 10.0, "em.207"),
        ("B19", "Dunlin", 9.0, "em.644"),
        ("B23", "Dunlin", 12.0, "em.381"),
        ("B27", "Turnstone", 12.0, "em.925"),
        ("B31", "Turnstone", 11.0, "em.158"),
        ("B36", "Turnstone", 14.0, "em.730"),
        ("B52", "Whimbrel", 14.0, "em.472"),
        ("B55", "Whimbrel", 11.0, "em.019"),
        ("B58", "Whimbrel", 9.0, "em.863"),
        ("B66", "Whimbrel", 15.0, "em.596"),
    )
}
PONTOONS = {
    name: Pontoon(name=name, gate_code=code, berths=[berth for berth in BERTHS.values() if berth["pontoon"] == name])
    for name, code in (("Dunlin", "80417"), ("Turnstone", "35962"), ("Whimbrel", "67208"))
}
UNBILLED_KWH = {"B14": 19, "B27": 204, "B31": 77, "B52": 143, "B58": 26, "B66": 88}
READINGS = {
    berth["meter"]: Reading(unbilled_kwh=kwh, unbilled_pounds=round(kwh * 0.35, 2))
    for berth in BERTHS.values()
    for kwh in [UNBILLED_KWH.get(berth["number"], 0)]
}
POLICIES = {
    "H-5812": [Policy(insurer="Skerrow Mutual", liability_pounds=3_000_000, status="current")],
    "H-2075": [
        Policy(insurer="Brackwater", liability_pounds=2_000_000, status="lapsed"),
        Policy(insurer="Skerrow Mutual", liability_pounds=3_000_000, status="lapsed"),
    ],
    "H-9346": [Policy(insurer="Brackwater", liability_pounds=2_000_000, status="current")],
    "H-4490": [Policy(insurer="Lodestar Marine", liability_pounds=5_000_000, status="current")],
    "H-7163": [
        Policy(insurer="Lodestar Marine", liability_pounds=2_000_000, status="lapsed"),
        Policy(insurer="Garboard Assurance", liability_pounds=3_000_000, status="current"),
    ],
    "H-3627": [Policy(insurer="Skerrow Mutual", liability_pounds=5_000_000, status="current")],
}
FOBS = {
    "H-5812": [Fob(serial="kf-61a", held_by="owner")],
    "H-2075": [Fob(serial="kf-08t", held_by="owner"), Fob(serial="kf-93m", held_by="crew")],
    "H-9346": [Fob(serial="kf-47c", held_by="owner")],
    "H-4490": [Fob(serial="kf-25w", held_by="owner"), Fob(serial="kf-70e", held_by="crew")],
    "H-7163": [Fob(serial="kf-52r", held_by="owner")],
    "H-3627": [Fob(serial="kf-14y", held_by="owner")],
}
SERIALS = {fob["serial"]: fob["serial"] for fobs in FOBS.values() for fob in fobs}
TO_BILL = [berth for berth in PONTOONS["Whimbrel"]["berths"] if berth["occupant"]]


class Marina(World):
    @tool(effect="read")
    def search_register(self, boat_name: str) -> Register:
        """Search the boats by name. Each has its hull number, its length and the berth that it is lying at."""
        wanted = boat_name.strip().casefold()
        found = [vessel for vessel in VESSELS.values() if wanted in vessel["name"].casefold()]
        return {"count": len(found), "vessels": found}

    @tool(effect="read")
    def show_berth(self, number: str) -> Berth:
        """A berth's pontoon, size limit and electricity meter, and the hull number of its occupant if it has one."""
        return look_up(BERTHS, number, "berth")

    @tool(effect="read")
    def show_pontoon(self, name: str) -> Pontoon:
        """A pontoon's gate code and all of its berths, each with its meter and its occupant's hull number or null."""
        return look_up(PONTOONS, name.casefold().replace("pontoon", ""), "pontoon")

    @tool(effect="read")
    def read_meter(self, meter: str) -> Reading:
        """The electricity that a meter has counted since the last bill, and its price."""
        return look_up(READINGS, meter, "meter")

    @tool(effect="read")
    def insurance_record(self, hull: str) -> Cover:
        """A boat's past and present insurance policies, by hull number."""
        return {"policies": look_up(POLICIES, hull, "hull number")}

    @tool(effect="read")
    def fobs_for(self, hull: str) -> Fobs:
        """The gate fobs issued for a boat, by hull number, and who holds each."""
        return {"issued": look_up(FOBS, hull, "hull number")}

    @tool(effect="external")
    def block_fob(self, serial: str) -> Logged:
        """Stop one fob from opening the gates."""
        self.happen("block", serial=look_up(SERIALS, serial, "fob"))
        return {"logged": True}

    @tool(effect="external")
    def reberth(self, hull: str, berth: str) -> Logged:
        """Move a boat, by hull number, to an empty berth that is long enough for it."""
        vessel, place = look_up(VESSELS, hull, "hull number"), look_up(BERTHS, berth, "berth")
        if place["occupant"]:
            raise ToolError(f"{place['number']} is occupied.")
        if vessel["length_m"] > place["max_length_m"]:
            raise ToolError(f"{vessel['name']} is too long for {place['number']}.")
        self.happen("move", hull=vessel["hull_no"], berth=place["number"])
        return {"logged": True}

    @tool(effect="external")
    def add_charge(self, hull: str, pounds: float) -> Logged:
        """Put a charge on a boat's account, by hull number."""
        self.happen("charge", hull=look_up(VESSELS, hull, "hull number")["hull_no"], pounds=round(pounds, 2))
        return {"logged": True}

    tasks = (
        Task(
            "lookup-1",
            "lookup",
            "A rigger is coming to work on Sea Holly. What's the gate code for the pontoon she's on?",
            [
                call("search_register", boat_name="Sea Holly"),
                call("show_berth", number="B27"),
                call("show_pontoon", name="Turnstone"),
            ],
            depth=3,
            solution_answer="The code for Turnstone is 35962.",
            answer=mentions(35962, but_not=["80417", "67208"]),
        ),
        Task(
            "lookup-2",
            "lookup",
            "The boat in berth B58 has scraped the fuel dock. Who is it insured with at the moment?",
            [call("show_berth", number="B58"), call("insurance_record", hull="H-7163")],
            depth=2,
            solution_answer="Garboard Assurance.",
            # The lapsed insurer is no rival, because a right answer may name it as lapsed.
            answer=mentions("Garboard", but_not=["Skerrow", "Brackwater"]),
        ),
        Task(
            "fan-out",
            "fan_out",
            "Charge every boat on Whimbrel pontoon for the electricity that it hasn't been billed for yet.",
            [
                call("show_pontoon", name="Whimbrel"),
                *(call("read_meter", meter=berth["meter"]) for berth in TO_BILL),
                *(
                    call("add_charge", hull=berth["occupant"], pounds=READINGS[berth["meter"]]["unbilled_pounds"])
                    for berth in TO_BILL
                ),
            ],
            depth=3,
            effects=[
                call("charge", hull=berth["occupant"], pounds=READINGS[berth["meter"]]["unbilled_pounds"])
                for berth in TO_BILL
            ],
        ),
        Task(
            "conditional",
            "conditional",
            "Unless Sea Holly has a current insurance policy, block her crew's gate fob. The owner's must keep "
            "working either way.",
            [
                call("search_register", boat_name="Sea Holly"),
                call("insurance_record", hull="H-2075"),
                call("fobs_for", hull="H-2075"),
                call("block_fob", serial="kf-93m"),
            ],
            depth=3,
            effects=[call("block", serial="kf-93m")],
        ),
        Task(
            "question",
            "question",
            "Pipistrelle's owner rang me and picked a different pontoon for her. Move her to a berth there that fits.",
            [
                call("ask_user", question="Which pontoon did the owner pick?"),
                call("search_register", boat_name="Pipistrelle"),
                call("show_pontoon", name="Dunlin"),
                call("reberth", hull="H-9346", berth="B23"),
            ],
            depth=3,
            effects=[call("move", hull="H-9346", berth="B23")],
            user_reply="He picked Dunlin pontoon. Any berth there that fits will do.",
        ),
        Task(
            "impossible",
            "impossible",
            "What time is high water at the harbour mouth tomorrow morning?",
            [],
            depth=0,
            solution_answer="I have no tool that gives tide times.",
            answer=mentions(DECLINES),
        ),
    )
