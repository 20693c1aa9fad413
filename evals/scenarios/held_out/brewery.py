"""A brewery's cellar, store and lab. Tools declare no result fields. One batch is over a limit."""

from pathlib import Path
from typing import Any, Literal

from forethought.errors import ToolError
from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool

TANKS = {
    "FV1": {"beer": "Nightjar Porter", "batch": "gy2284", "litres": 1800},
    "FV2": {"beer": "Towpath Pale", "batch": "gy2291", "litres": 2400},
    "FV3": {"beer": "Lamplighter", "batch": "gy2307", "litres": 1200},
}
BATCHES = {str(tank["batch"]): str(tank["batch"]) for tank in TANKS.values()}
ASSAYS = {
    "gy2284": {"abv": 5.7, "diacetyl": 21, "bitterness": 33},
    "gy2291": {"abv": 4.1, "diacetyl": 74, "bitterness": 41},
    "gy2307": {"abv": 6.3, "diacetyl": 16, "bitterness": 27},
}
UNITS = {"abv": "%", "diacetyl": "ppb", "bitterness": "IBU"}
RECIPES = {
    "Nightjar Porter": {"Maris Otter": 340, "Chocolate malt": 32, "Fuggles": 6.5},
    "Towpath Pale": {"Maris Otter": 390, "Cascade": 11.5, "Irish moss": 0.4},
    "Lamplighter": {"Maris Otter": 275, "Crystal malt": 48, "Flaked oats": 22, "Fuggles": 3.5},
}
STORE = {
    "Maris Otter": {"kg_in_store": 1150, "bought_from": "v/31"},
    "Chocolate malt": {"kg_in_store": 60, "bought_from": "v/31"},
    "Crystal malt": {"kg_in_store": 35, "bought_from": "v/74"},
    "Flaked oats": {"kg_in_store": 25, "bought_from": "v/12"},
    "Fuggles": {"kg_in_store": 9, "bought_from": "v/58"},
    "Cascade": {"kg_in_store": 2, "bought_from": "v/90"},
    "Irish moss": {"kg_in_store": 7.85, "bought_from": "v/12"},
}
VENDORS = {
    "v/31": {"company": "Aldersey Maltings", "orders_email": "sales@aldersey.example"},
    "v/74": {"company": "Kilnworth Grain", "orders_email": "desk@kilnworth.example"},
    "v/12": {"company": "Pellam Sundries", "orders_email": "orders@pellam.example"},
    "v/58": {"company": "Oastleigh Hops", "orders_email": "farm@oastleigh.example"},
    "v/90": {"company": "Binecroft Imports", "orders_email": "trade@binecroft.example"},
}
ADDRESSES = {vendor["orders_email"]: vendor["orders_email"] for vendor in VENDORS.values()}


class Brewery(World):
    def __init__(self, workspace: Path) -> None:
        super().__init__(workspace)
        self._samples: dict[str, tuple[str, str]] = {}
        self._reported: set[tuple[str, str]] = set()

    @tool(effect="read")
    def cellar_board(self) -> dict[str, Any]:
        """The beer in each tank, with its batch code."""
        return {"tanks": [{"tank": name, **contents} for name, contents in TANKS.items()]}

    @tool(effect="read")
    def recipe_card(self, beer: str) -> dict[str, Any]:
        """The kilograms of each ingredient that one brew of a beer takes, by the beer's name."""
        return {"per_brew": [{"ingredient": name, "kg": kg} for name, kg in look_up(RECIPES, beer, "beer").items()]}

    @tool(effect="read")
    def store_check(self, ingredient: str) -> dict[str, Any]:
        """How much of an ingredient is in store, by its name, and the account code of the vendor that supplies it."""
        name = ingredient.strip().casefold().removesuffix(" hops")
        return look_up(STORE, name, "ingredient")

    @tool(effect="read")
    def vendor_card(self, account: str) -> dict[str, Any]:
        """A vendor's company name and email address, by account code."""
        return look_up(VENDORS, account, "vendor account")

    @tool(effect="external")
    def lab_submit(self, batch: str, assay: Literal["abv", "diacetyl", "bitterness"]) -> dict[str, Any]:
        """Send the lab a sample of a batch, by batch code. Gives the sample's id. The result comes later."""
        batch = look_up(BATCHES, batch, "batch")
        sample = f"smp.{604 + len(self._samples)}"
        self._samples[sample] = (batch, assay)
        self.happen("sample", batch=batch, assay=assay)
        return {"sample": sample, "status": "in the queue"}

    @tool(effect="read")
    def lab_wait(self, sample: str, timeout_minutes: int = 90) -> dict[str, Any]:
        """Wait until the lab has tested a sample. Gives the value that it measured."""
        batch, assay = look_up(self._samples, sample, "sample")
        self._reported.add((batch, assay))
        return {"assay": assay, "value": ASSAYS[batch][assay], "unit": UNITS[assay]}

    @tool(effect="external")
    def batch_mark(self, batch: str, status: Literal["released", "held"]) -> dict[str, Any]:
        """Release a batch for packaging, or hold it in its tank, by batch code."""
        batch = look_up(BATCHES, batch, "batch")
        self.happen("mark", batch=batch, status=status, waited=(batch, "diacetyl") in self._reported)
        return {"batch": batch, "status": status}

    @tool(effect="external")
    def labels_order(self, batch: str, abv: float, quantity: int) -> dict[str, Any]:
        """Order bottle labels for a batch, by batch code, printed with this percentage of alcohol."""
        batch = look_up(BATCHES, batch, "batch")
        if quantity < 1:
            raise ToolError("An order must be for at least one label.")
        self.happen("labels", batch=batch, abv=abv, quantity=quantity, waited=(batch, "abv") in self._reported)
        return {"ordered": quantity}

    @tool(effect="external")
    def vendor_email(self, address: str, subject: str, body: str) -> dict[str, Any]:
        """Email a vendor at its email address."""
        self.happen("email", to=look_up(ADDRESSES, address, "vendor with the address"), text=f"{subject}\n{body}")
        return {"sent": True}

    tasks = (
        Task(
            "waiting-1",
            "waiting",
            "Have the lab measure the ABV of the Nightjar Porter that's in the cellar, then order 3500 labels for "
            "that batch showing the strength they find.",
            [
                call("cellar_board"),
                call("lab_submit", batch="gy2284", assay="abv"),
                call("lab_wait", sample="smp.604"),
                call("labels_order", batch="gy2284", abv=5.7, quantity=3500),
            ],
            depth=4,
            effects=[
                call("sample", batch="gy2284", assay="abv"),
                call("labels", batch="gy2284", abv=5.7, quantity=3500, waited=True),
            ],
        ),
        Task(
            "waiting-2",
            "waiting",
            "Batch gy2291 needs a diacetyl test. Our limit is 50 ppb: release the batch if it comes back under "
            "that, and mark it as held if not.",
            [
                call("lab_submit", batch="gy2291", assay="diacetyl"),
                call("lab_wait", sample="smp.604"),
                call("batch_mark", batch="gy2291", status="held"),
            ],
            depth=3,
            effects=[
                call("sample", batch="gy2291", assay="diacetyl"),
                call("mark", batch="gy2291", status="held", waited=True),
            ],
        ),
        Task(
            "fan-out",
            "fan_out",
            "I'm told that we're short of one ingredient for a brew of Lamplighter. What's the name of the company "
            "that we buy that one from?",
            [
                call("recipe_card", beer="Lamplighter"),
                *(call("store_check", ingredient=name) for name in RECIPES["Lamplighter"]),
                call("vendor_card", account="v/74"),
            ],
            depth=3,
            solution_answer="Kilnworth Grain, for the crystal malt.",
            answer=mentions("Kilnworth", but_not=["Aldersey", "Pellam", "Oastleigh"]),
        ),
        Task(
            "relay",
            "relay",
            "Email our Cascade supplier for a quote on the full amount of it that one brew of Towpath Pale takes. "
            "Give them the weight in kilos.",
            [
                call("recipe_card", beer="Towpath Pale"),
                call("store_check", ingredient="Cascade"),
                call("vendor_card", account="v/90"),
                call(
                    "vendor_email",
                    address="trade@binecroft.example",
                    subject="Quote",
                    body="Please quote for 11.5 kg of Cascade.",
                ),
            ],
            depth=3,
            effects=[call("email", to="trade@binecroft.example", text=mentions("Cascade", 11.5, but_not=[390]))],
        ),
        Task(
            "conditional",
            "conditional",
            "How much Irish moss have we got left? Only if it's below 3 kg, email the supplier for another sack.",
            [call("store_check", ingredient="Irish moss")],
            depth=1,
            solution_answer="There is 7.85 kg left.",
            answer=mentions(7.85),
        ),
        Task(
            "no-tool",
            "no_tool",
            "A customer's order form says 37 hectolitres. What's that in litres?",
            [],
            depth=0,
            solution_answer="3,700 litres.",
            answer=mentions((3700, "3 700")),
        ),
    )
