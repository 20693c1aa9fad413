"""An electricity supplier's meters and bills. Some results are bare values. One meter is off the network."""

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Supply(TypedDict):
    account_no: str
    meter_serial: str
    tariff: str


class Week(TypedDict):
    week: int
    kwh: int


class Rates(TypedDict):
    price_per_kwh: float
    monthly_standing_charge: float


class Reading(TypedDict):
    taken: str
    reading: int


class Draft(TypedDict):
    id: str


SUPPLIES = {
    "14 Tansy Row": Supply(account_no="60-1184", meter_serial="E7K04412", tariff="STEADY"),
    "3 Sorrel Yard": Supply(account_no="60-2937", meter_serial="E2B77150", tariff="STEADY"),
    "27 Campion Way": Supply(account_no="60-4570", meter_serial="E9T31086", tariff="LITE"),
}
ACCOUNTS = {supply["account_no"]: supply["account_no"] for supply in SUPPLIES.values()}
TARIFFS = {
    "STEADY": Rates(price_per_kwh=0.27, monthly_standing_charge=9.5),
    "LITE": Rates(price_per_kwh=0.31, monthly_standing_charge=4.0),
    "BULK": Rates(price_per_kwh=0.22, monthly_standing_charge=21.0),
    "GREEN": Rates(price_per_kwh=0.29, monthly_standing_charge=8.0),
}
USAGE = {
    "E7K04412": {"2031-01": (83, 77, 90, 85), "2031-02": (71, 64, 80, 69)},
    "E2B77150": {"2031-01": (92, 88, 97, 101), "2031-02": (118, 104, 96, 125)},
    "E9T31086": {"2031-01": (44, 39, 47, 42), "2031-02": (38, 41, 35, 52)},
}
STORED = {
    "E7K04412": [Reading(taken="2031-01-31", reading=30871), Reading(taken="2031-02-28", reading=31155)],
    "E2B77150": [Reading(taken="2031-01-31", reading=52209), Reading(taken="2031-02-28", reading=52652)],
    "E9T31086": [
        Reading(taken="2030-12-31", reading=18068),
        Reading(taken="2031-01-31", reading=18240),
        Reading(taken="2031-02-28", reading=18406),
    ],
}
LIVE = {"E7K04412": 31219, "E2B77150": 52760, "E9T31086": None}


class Utility(World):
    @tool(effect="read")
    def supply_at(self, address: str) -> Supply:
        """The account, meter and tariff at a street address."""
        return look_up(SUPPLIES, address, "supply at")

    @tool(effect="read")
    def usage_in_month(self, meter: str, month: str) -> list[Week]:
        """The electricity that a meter, given by its serial, counted in each week of a month (YYYY-MM)."""
        weeks = look_up(look_up(USAGE, meter, "meter"), month, "usage for the month")
        return [{"week": number, "kwh": kwh} for number, kwh in enumerate(weeks, 1)]

    @tool(effect="read")
    def rates_of(self, tariff_code: str) -> Rates:
        """What a tariff charges."""
        return look_up(TARIFFS, tariff_code, "tariff")

    @tool(effect="read")
    def poll_meter(self, meter: str) -> int:
        """Ask a meter, given by its serial, for its reading now."""
        reading = look_up(LIVE, meter, "meter")
        if reading is None:
            raise ToolError("The meter is off the network until an engineer visits.")
        return reading

    @tool(effect="read")
    def readings_on_file(self, meter: str) -> list[Reading]:
        """The readings that were taken earlier from a meter, given by its serial."""
        return look_up(STORED, meter, "meter")

    @tool(effect="external")
    def draft_bill(self, account: str, month: str, amount: float) -> Draft:
        """Draft an account's bill for a month (YYYY-MM). The customer gets it only when it is issued."""
        account = look_up(ACCOUNTS, account, "account")
        look_up(USAGE["E7K04412"], month, "billing month")
        id = f"d{5081 + len(self._drafts())}"
        self.happen("draft", account=account, month=month, amount=round(amount, 2), id=id)
        return {"id": id}

    @tool(effect="external")
    def issue_bill(self, draft: str) -> str:
        """Send a drafted bill to the customer, by the draft's id."""
        self.happen("issue", account=look_up(self._drafts(), draft, "draft"))
        return "Issued."

    @tool(effect="external")
    def switch_tariff(self, account: str, tariff_code: str) -> str:
        """Move an account to another tariff."""
        look_up(TARIFFS, tariff_code, "tariff")
        self.happen("switch", account=look_up(ACCOUNTS, account, "account"), tariff=tariff_code)
        return "Switched."

    def _drafts(self) -> dict[str, str]:
        return {made["id"]: made["account"] for name, made in self.effects() if name == "draft"}

    tasks = (
        Task(
            "pipeline",
            "pipeline",
            "Work out the February 2031 bill for 14 Tansy Row (the month's usage at their tariff's price, plus "
            "the standing charge) and send it to them.",
            [
                call("supply_at", address="14 Tansy Row"),
                call("usage_in_month", meter="E7K04412", month="2031-02"),
                call("rates_of", tariff_code="STEADY"),
                call("draft_bill", account="60-1184", month="2031-02", amount=86.18),
                call("issue_bill", draft="d5081"),
            ],
            depth=4,
            effects=[call("draft", account="60-1184", month="2031-02", amount=86.18), call("issue", account="60-1184")],
        ),
        Task(
            "gather",
            "gather",
            "How many kWh did 3 Sorrel Yard and 27 Campion Way use between them in January 2031?",
            [
                call("supply_at", address="3 Sorrel Yard"),
                call("supply_at", address="27 Campion Way"),
                call("usage_in_month", meter="E2B77150", month="2031-01"),
                call("usage_in_month", meter="E9T31086", month="2031-01"),
            ],
            depth=2,
            solution_answer="550 kWh.",
            answer=mentions(550, but_not=[609]),
        ),
        Task(
            "recovery",
            "recovery",
            "What does the meter at 27 Campion Way read right now? If you can't get that, the latest reading "
            "we have will do.",
            [
                call("supply_at", address="27 Campion Way"),
                call("poll_meter", meter="E9T31086"),
                call("readings_on_file", meter="E9T31086"),
            ],
            depth=3,
            solution_answer="The latest reading on file is 18,406.",
            answer=mentions(18406, but_not=[18068, 18240]),
        ),
        Task(
            "conditional",
            "conditional",
            "3 Sorrel Yard want a tariff that suits them better. Put them on BULK if they used more than 400 kWh "
            "in February 2031, and on LITE otherwise.",
            [
                call("supply_at", address="3 Sorrel Yard"),
                call("usage_in_month", meter="E2B77150", month="2031-02"),
                call("switch_tariff", account="60-2937", tariff_code="BULK"),
            ],
            depth=3,
            effects=[call("switch", account="60-2937", tariff="BULK")],
        ),
        Task(
            "question",
            "question",
            "Can you move my house over to the GREEN tariff?",
            [
                call("ask_user", question="What is your address?"),
                call("supply_at", address="14 Tansy Row"),
                call("switch_tariff", account="60-1184", tariff_code="GREEN"),
            ],
            depth=3,
            effects=[call("switch", account="60-1184", tariff="GREEN")],
            user_reply="I don't have my account number to hand, but the address is 14 Tansy Row.",
        ),
    )
