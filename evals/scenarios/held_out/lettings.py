"""A letting agent's office. One address book holds people of every role, and one mailbox is full."""

import re
from pathlib import Path
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Home(TypedDict):
    code: str
    address: str
    monthly_rent: int
    deposit: int
    heating: Literal["gas", "electric"]
    key_tag: str


class Homes(TypedDict):
    results: list[Home]


class Contact(TypedDict):
    id: str
    name: str
    role: Literal["applicant", "landlord", "contractor"]
    emails: list[str]
    yearly_income: NotRequired[int]
    monthly_budget: NotRequired[int]


class Contacts(TypedDict):
    results: list[Contact]


class Inspection(TypedDict):
    report_no: str
    faults: list[str]


class Costing(TypedDict):
    costing_no: str
    deductions: float


class Opened(TypedDict):
    case: str


class Reference(TypedDict):
    verdict: Literal["pass", "fail"]
    credit_score: int


class Outcome(TypedDict):
    status: str


HOMES = {
    code: Home(code=code, address=address, monthly_rent=rent, deposit=deposit, heating=heating, key_tag=tag)  # type: ignore[typeddict-item]
    for code, address, rent, deposit, heating, tag in (
        ("LT/204", "8 Fellmonger Row", 1145, 1320, "gas", "RED-62"),
        ("LT/377", "21 Quince Walk", 960, 1105, "electric", "BLUE-17"),
        ("LT/519", "3 Saddlers Yard", 1390, 1600, "gas", "GREEN-85"),
        ("LT/682", "47 Quince Walk", 1275, 1470, "electric", "AMBER-39"),
        ("LT/846", "15 Lantern Close", 1520, 1750, "gas", "WHITE-54"),
    )
}
ON_GAS = [code for code, home in HOMES.items() if home["heating"] == "gas"]
FULL_MAILBOX, SPARE_MAILBOX = "ottoline@farrant.example", "o.farrant@postbox.example"
CONTACTS = {
    contact["id"]: contact
    for contact in (
        Contact(
            id="c-4471",
            name="Jory Penhallow",
            role="applicant",
            emails=["jory.p@postbox.example"],
            yearly_income=46_500,
            monthly_budget=1300,
        ),
        Contact(
            id="c-8026",
            name="Nkechi Balfour",
            role="applicant",
            emails=["nbalfour@inkwell.example"],
            yearly_income=38_200,
            monthly_budget=1185,
        ),
        Contact(id="c-1593", name="Ottoline Farrant", role="landlord", emails=[FULL_MAILBOX, SPARE_MAILBOX]),
        Contact(id="c-6738", name="Hobb Heating", role="contractor", emails=["jobs@hobb.example"]),
        Contact(id="c-2950", name="Tarn Electrical", role="contractor", emails=["office@tarn.example"]),
    )
}
INSPECTIONS = {
    "LT/377": Inspection(report_no="ins~73k", faults=["burn in the hall carpet", "oven not cleaned"]),
    "LT/682": Inspection(report_no="ins~28v", faults=["cracked basin"]),
}
COSTINGS = {
    "ins~73k": Costing(costing_no="cst~560", deductions=218.5),
    "ins~28v": Costing(costing_no="cst~914", deductions=164.0),
}
COSTED_HOMES = {COSTINGS[report["report_no"]]["costing_no"]: home for home, report in INSPECTIONS.items()}
REFERENCES = {
    "c-4471": Reference(verdict="pass", credit_score=783),
    "c-8026": Reference(verdict="pass", credit_score=691),
}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _in_role(id: str, role: str) -> str:
    return look_up(
        {key: key for key, contact in CONTACTS.items() if contact["role"] == role}, id, f"{role} with the id"
    )


class Lettings(World):
    def __init__(self, workspace: Path) -> None:
        super().__init__(workspace)
        self._cases: dict[str, str] = {}
        self._waited = False

    @tool(effect="read")
    def portfolio(self, address: str = "") -> Homes:
        """The homes whose address has these words, or all homes if none are given, with code, rent and other facts."""
        return {"results": [home for home in HOMES.values() if _words(address) <= _words(home["address"])]}

    @tool(effect="read")
    def address_book(self, name: str) -> Contacts:
        """Find applicants, landlords and contractors by name. Emails are in order of preference."""
        return {"results": [contact for contact in CONTACTS.values() if _words(name) <= _words(contact["name"])]}

    @tool(effect="read")
    def move_out_inspection(self, home: str) -> Inspection:
        """The report made when the last tenant left a home, by home code."""
        return look_up(INSPECTIONS, home, "move-out inspection for the home code")

    @tool(effect="read")
    def cost_faults(self, report: str) -> Costing:
        """Price the faults in a move-out inspection, by report number. Gives a numbered costing."""
        return look_up(COSTINGS, report, "report")

    @tool(effect="external")
    def return_deposit(self, costing: str) -> Outcome:
        """Pay a tenant who has left their deposit, less the deductions in the costing with this number."""
        self.happen("refund", home=look_up(COSTED_HOMES, costing, "costing"))
        return {"status": "paid"}

    @tool(effect="external")
    def open_referencing(self, applicant: str, home: str) -> Opened:
        """Start the reference checks on an applicant for a home, by contact id and home code. They take a while."""
        applicant = _in_role(applicant, "applicant")
        self.happen("referencing", applicant=applicant, home=look_up(HOMES, home, "home with the code")["code"])
        case = f"rf~{3318 + len(self._cases)}"
        self._cases[case] = applicant
        return {"case": case}

    @tool(effect="read")
    def wait_for_referencing(self, case: str) -> Reference:
        """Wait for a referencing case to close. Gives its verdict and the applicant's credit score."""
        applicant = look_up(self._cases, case, "case")
        self._waited = True
        return REFERENCES[applicant]

    @tool(effect="external")
    def instruct_contractor(
        self, contractor: str, home: str, job: Literal["gas_safety_check", "wiring_check", "repair"]
    ) -> Outcome:
        """Order a job at one home, by the contractor's contact id and the home's code."""
        home = look_up(HOMES, home, "home with the code")["code"]
        self.happen("job", contractor=_in_role(contractor, "contractor"), home=home, job=job)
        return {"status": "ordered"}

    @tool(effect="external")
    def write_to(self, email: str, subject: str, text: str) -> Outcome:
        """Send an email to one address."""
        email = email.strip().casefold()
        if not re.fullmatch(r"[\w.+-]+@[\w.-]+", email):
            raise ToolError(f"{email!r} is not an email address.")
        if email == FULL_MAILBOX:
            raise ToolError(f"The mailbox of {email} is full. The message was not delivered.")
        self.happen("email", to=email, text=f"{subject}\n{text}", waited=self._waited)
        return {"status": "delivered"}

    tasks = (
        Task(
            "pipeline",
            "pipeline",
            "The tenant has left 21 Quince Walk. Give them their deposit back, less the cost of whatever the "
            "move-out inspection found.",
            [
                call("portfolio", address="21 Quince Walk"),
                call("move_out_inspection", home="LT/377"),
                call("cost_faults", report="ins~73k"),
                call("return_deposit", costing="cst~560"),
            ],
            depth=4,
            effects=[call("refund", home="LT/377")],
        ),
        Task(
            "waiting",
            "waiting",
            "Put Jory Penhallow through referencing for 8 Fellmonger Row. He'd like to know his credit score, so "
            "email it to him when the checks are finished.",
            [
                call("address_book", name="Jory Penhallow"),
                call("portfolio", address="8 Fellmonger Row"),
                call("open_referencing", applicant="c-4471", home="LT/204"),
                call("wait_for_referencing", case="rf~3318"),
                call("write_to", email="jory.p@postbox.example", subject="References", text="Your score is 783."),
            ],
            depth=4,
            effects=[
                call("referencing", applicant="c-4471", home="LT/204"),
                call("email", to="jory.p@postbox.example", text=mentions(783), waited=True),
            ],
        ),
        Task(
            "recovery",
            "recovery",
            "Ottoline Farrant asked how big the deposit on 15 Lantern Close is. Email her the amount. She only "
            "needs it once, at any address of hers that works.",
            [
                call("address_book", name="Ottoline Farrant"),
                call("portfolio", address="15 Lantern Close"),
                call("write_to", email=FULL_MAILBOX, subject="15 Lantern Close", text="The deposit is 1,750."),
                call("write_to", email=SPARE_MAILBOX, subject="15 Lantern Close", text="The deposit is 1,750."),
            ],
            depth=3,
            effects=[call("email", to=SPARE_MAILBOX, text=mentions(1750))],
        ),
        Task(
            "relay",
            "relay",
            "The cleaner is picking up the keys to 47 Quince Walk. Send the key tag to rota@brightmop.example.",
            [
                call("portfolio", address="47 Quince Walk"),
                call("write_to", email="rota@brightmop.example", subject="Keys", text="The key tag is AMBER-39."),
            ],
            depth=2,
            effects=[call("email", to="rota@brightmop.example", text=mentions("AMBER-39", but_not=["BLUE-17"]))],
        ),
        Task(
            "fan-out",
            "fan_out",
            "Get Hobb Heating to do a gas safety check at each of our homes that has gas heating.",
            [
                call("portfolio"),
                call("address_book", name="Hobb Heating"),
                *(
                    call("instruct_contractor", contractor="c-6738", home=home, job="gas_safety_check")
                    for home in ON_GAS
                ),
            ],
            depth=2,
            effects=[call("job", contractor="c-6738", home=home, job="gas_safety_check") for home in ON_GAS],
        ),
        Task(
            "gather",
            "gather",
            "Nkechi Balfour has fallen for 15 Lantern Close. By how much a month is its rent over her budget?",
            [call("address_book", name="Nkechi Balfour"), call("portfolio", address="15 Lantern Close")],
            depth=1,
            solution_answer="By 335 a month.",
            answer=mentions(335),
        ),
        Task(
            "conditional",
            "conditional",
            "Nkechi Balfour has applied for 3 Saddlers Yard. If her yearly income is at least 30 times the monthly "
            "rent, open referencing. If it falls short, don't: email her that she'll need a guarantor.",
            [
                call("address_book", name="Nkechi Balfour"),
                call("portfolio", address="3 Saddlers Yard"),
                call("write_to", email="nbalfour@inkwell.example", subject="Your offer", text="You need a guarantor."),
            ],
            depth=2,
            effects=[call("email", to="nbalfour@inkwell.example", text=mentions("guarantor"))],
        ),
    )
