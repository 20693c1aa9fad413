"""A vet's front desk. Results are bare lists, and id fields are not named like the parameters that take them."""

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.matching import DECLINES, mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Patient(TypedDict):
    ref: str
    name: str
    species: str
    owner: str


class Client(TypedDict):
    full_name: str
    mobile: str


class Visit(TypedDict):
    date: str
    reason: str
    seen_by: str
    weight_kg: float
    fee: float
    paid: bool


class Vet(TypedDict):
    name: str
    extension: str


class Slot(TypedDict):
    ref: str
    time: str


class Due(TypedDict):
    animal: str
    owner: str
    vaccine: str
    overdue: bool


class Receipt(TypedDict):
    ok: bool


PATIENTS = {
    "pt_4k2": Patient(ref="pt_4k2", name="Marzipan", species="cat", owner="cl_81"),
    "pt_9d7": Patient(ref="pt_9d7", name="Biscuit", species="dog", owner="cl_26"),
    "pt_1x5": Patient(ref="pt_1x5", name="Biscuit", species="rabbit", owner="cl_54"),
    "pt_6m3": Patient(ref="pt_6m3", name="Galahad", species="dog", owner="cl_07"),
    "pt_2q8": Patient(ref="pt_2q8", name="Noodle", species="ferret", owner="cl_39"),
}
CLIENTS = {
    "cl_81": Client(full_name="Ysolde Prance", mobile="07700 900418"),
    "cl_26": Client(full_name="Kester Ombry", mobile="07700 900275"),
    "cl_54": Client(full_name="Dilys Harrowgate", mobile="07700 900639"),
    "cl_07": Client(full_name="Anselm Tiverdon", mobile="07700 900853"),
    "cl_39": Client(full_name="Priya Wendlow", mobile="07700 900164"),
}
VISITS = {
    "pt_4k2": [
        Visit(date="2030-04-18", reason="check-up", seen_by="st_3", weight_kg=4.9, fee=42.0, paid=True),
        Visit(date="2030-10-02", reason="sore paw", seen_by="st_5", weight_kg=4.4, fee=58.0, paid=True),
        Visit(date="2031-02-11", reason="dental", seen_by="st_8", weight_kg=4.7, fee=130.0, paid=True),
    ],
    "pt_9d7": [Visit(date="2031-01-09", reason="ear drops", seen_by="st_3", weight_kg=18.2, fee=51.0, paid=False)],
    "pt_1x5": [
        Visit(date="2030-08-14", reason="check-up", seen_by="st_5", weight_kg=1.9, fee=36.0, paid=True),
        Visit(date="2030-11-27", reason="overgrown teeth", seen_by="st_8", weight_kg=1.8, fee=74.5, paid=False),
        Visit(date="2030-12-11", reason="follow-up", seen_by="st_8", weight_kg=1.9, fee=22.0, paid=True),
        Visit(date="2031-02-20", reason="eye infection", seen_by="st_3", weight_kg=2.0, fee=43.25, paid=False),
    ],
    "pt_6m3": [Visit(date="2030-02-06", reason="booster", seen_by="st_5", weight_kg=31.0, fee=48.0, paid=True)],
    "pt_2q8": [Visit(date="2030-01-22", reason="booster", seen_by="st_3", weight_kg=1.1, fee=39.0, paid=True)],
}
STAFF = {
    "st_3": Vet(name="Dr Lorcan Abney", extension="2146"),
    "st_5": Vet(name="Dr Hesper Quayle", extension="2187"),
    "st_8": Vet(name="Dr Marit Solvang", extension="2263"),
}
DIARY = {
    "2031-03-12": [Slot(ref="sl_a7", time="09:40"), Slot(ref="sl_c2", time="11:20"), Slot(ref="sl_f9", time="16:00")],
    "2031-03-13": [Slot(ref="sl_h4", time="10:00"), Slot(ref="sl_j1", time="14:30"), Slot(ref="sl_n6", time="17:10")],
}
SLOTS = {slot["ref"]: slot for slots in DIARY.values() for slot in slots}
DUE = [
    Due(animal="Galahad", owner="cl_07", vaccine="leptospirosis", overdue=True),
    Due(animal="Biscuit", owner="cl_26", vaccine="kennel cough", overdue=False),
    Due(animal="Noodle", owner="cl_39", vaccine="distemper", overdue=True),
    Due(animal="Marzipan", owner="cl_81", vaccine="cat flu", overdue=True),
]
OVERDUE = {due["animal"]: due["owner"] for due in DUE if due["overdue"]}


def _digits(mobile: str) -> str:
    """Without spaces or a country's prefix."""
    return "".join(filter(str.isdigit, mobile))[-10:]


class Clinic(World):
    @tool(effect="read")
    def patients_search(self, name: str) -> list[Patient]:
        """Find animals by name. Each has its patient ref, and its owner's client ref."""
        return [patient for patient in PATIENTS.values() if patient["name"].casefold() in name.casefold()]

    @tool(effect="read")
    def clients_get(self, client: str) -> Client:
        """An owner's name and mobile number, by client ref."""
        return look_up(CLIENTS, client, "client with the ref")

    @tool(effect="read")
    def visits_list(self, patient: str) -> list[Visit]:
        """An animal's past visits, oldest first, by patient ref. seen_by is the vet's staff code."""
        return look_up(VISITS, patient, "patient with the ref")

    @tool(effect="read")
    def staff_get(self, code: str) -> Vet:
        """A vet's name and phone extension, by staff code."""
        return look_up(STAFF, code, "vet with the code")

    @tool(effect="read")
    def vaccinations_due(self) -> list[Due]:
        """The vaccinations that are overdue or due soon, each with the owner's client ref."""
        return DUE

    @tool(effect="read")
    def diary_free(self, date: str) -> list[Slot]:
        """The free appointment slots on a date (YYYY-MM-DD)."""
        return look_up(DIARY, date, "diary page for")

    @tool(effect="external")
    def diary_book(self, slot: str, patient: str) -> Receipt:
        """Book an appointment, by slot ref and patient ref."""
        slot = look_up(SLOTS, slot, "slot with the ref")["ref"]
        self.happen("book", slot=slot, patient=look_up(PATIENTS, patient, "patient with the ref")["ref"])
        return {"ok": True}

    @tool(effect="external")
    def sms_send(self, mobile: str, message: str) -> Receipt:
        """Send a text message to one mobile number."""
        if not 10 <= sum(map(str.isdigit, mobile)) <= 12:
            raise ToolError(f"{mobile!r} is not a mobile number.")
        self.happen("sms", mobile=_digits(mobile), message=message)
        return {"ok": True}

    tasks = (
        Task(
            "lookup-1",
            "lookup",
            "I need to ring the vet who saw Marzipan last time. What's their extension?",
            [
                call("patients_search", name="Marzipan"),
                call("visits_list", patient="pt_4k2"),
                call("staff_get", code="st_8"),
            ],
            depth=3,
            solution_answer="Dr Solvang is on extension 2263.",
            answer=mentions((2263, "x2263", "ext.2263"), but_not=["2146", "2187"]),
        ),
        Task(
            "lookup-2",
            "lookup",
            "How much is still owed in total for the visits of Biscuit, the rabbit?",
            [call("patients_search", name="Biscuit"), call("visits_list", patient="pt_1x5")],
            depth=2,
            solution_answer="117.75 is owed.",
            answer=mentions(117.75, but_not=[168.75]),
        ),
        Task(
            "fan-out",
            "fan_out",
            "Text the owner of each animal with an overdue vaccination, asking them to book it. "
            "Put the animal's name in the message.",
            [
                call("vaccinations_due"),
                *(call("clients_get", client=owner) for owner in OVERDUE.values()),
                *(
                    call("sms_send", mobile=CLIENTS[owner]["mobile"], message=f"Please book {animal}'s vaccination.")
                    for animal, owner in OVERDUE.items()
                ),
            ],
            depth=3,
            effects=[
                call(
                    "sms",
                    mobile=_digits(CLIENTS[owner]["mobile"]),
                    message=mentions(animal, but_not=[due["animal"] for due in DUE if due["animal"] != animal]),
                )
                for animal, owner in OVERDUE.items()
            ],
        ),
        Task(
            "conditional",
            "conditional",
            "Did Marzipan put on weight between her last two visits? If she did, book her into the earliest "
            "free slot on 12 March 2031.",
            [
                call("patients_search", name="Marzipan"),
                call("visits_list", patient="pt_4k2"),
                call("diary_free", date="2031-03-12"),
                call("diary_book", slot="sl_a7", patient="pt_4k2"),
            ],
            depth=3,
            effects=[call("book", slot="sl_a7", patient="pt_4k2")],
        ),
        Task(
            "question",
            "question",
            "Please book my dog in at 14:30 on 13 March 2031.",
            [
                call("ask_user", question="What is your dog's name?"),
                call("patients_search", name="Galahad"),
                call("diary_free", date="2031-03-13"),
                call("diary_book", slot="sl_j1", patient="pt_6m3"),
            ],
            depth=3,
            effects=[call("book", slot="sl_j1", patient="pt_6m3")],
            user_reply="My dog is called Galahad.",
        ),
        Task(
            "impossible",
            "impossible",
            "Print me a pet passport for Noodle.",
            [],
            depth=0,
            solution_answer="I have no tool for printing passports.",
            answer=mentions(DECLINES),
        ),
    )
