"""A car repair shop. Plates lead to file numbers, and some results are bare values. The maker's service is down."""

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Vehicle(TypedDict):
    file_no: str
    model_code: str
    vin: str
    miles_now: int


class Visit(TypedDict):
    date: str
    work: str
    miles: int
    charged: float


class Part(TypedDict):
    sku: str
    item: str
    price: float


class Order(TypedDict):
    order_no: str
    arrives: str


class Slot(TypedDict):
    slot: str
    date: str


class Settings(TypedDict):
    wheel_nut_torque_nm: int
    spark_plug_torque_nm: int
    oil_litres: float


VEHICLES = {
    "KT27WRB": Vehicle(file_no="F-3081", model_code="AST-4", vin="ZX4A7710352", miles_now=61480),
    "LM24HZD": Vehicle(file_no="F-2246", model_code="BRV-2", vin="ZX2B0948817", miles_now=88350),
    "PN29CUE": Vehicle(file_no="F-4709", model_code="COR-7", vin="ZX7C5563904", miles_now=27115),
    "RD26YFA": Vehicle(file_no="F-1532", model_code="AST-4", vin="ZX4A2285671", miles_now=49020),
}
VISITS = {
    "F-3081": [
        Visit(date="2030-09-17", work="major service", miles=50210, charged=340.0),
        Visit(date="2031-02-04", work="front brake pads", miles=55630, charged=148.5),
        Visit(date="2031-04-22", work="wheel alignment", miles=59870, charged=62.0),
    ],
    "F-2246": [
        Visit(date="2029-11-06", work="major service", miles=64900, charged=365.0),
        Visit(date="2030-08-13", work="minor service", miles=76240, charged=155.0),
        Visit(date="2031-01-21", work="clutch", miles=82760, charged=587.25),
        Visit(date="2031-03-18", work="wiper motor", miles=85110, charged=96.0),
    ],
    "F-4709": [Visit(date="2030-12-02", work="minor service", miles=19480, charged=149.0)],
    "F-1532": [Visit(date="2030-06-25", work="major service", miles=37950, charged=340.0)],
}
PARTS = {
    "AST-4": [
        Part(sku="Q8812", item="alternator", price=214.0),
        Part(sku="Q3357", item="starter motor", price=139.0),
        Part(sku="Q6140", item="alternator", price=176.5),
        Part(sku="Q9073", item="alternator", price=259.9),
    ],
    "BRV-2": [Part(sku="Q2468", item="alternator", price=162.0), Part(sku="Q7705", item="radiator", price=118.0)],
    "COR-7": [Part(sku="Q5291", item="radiator", price=131.0), Part(sku="Q1626", item="starter motor", price=154.0)],
}
SKUS = {part["sku"]: part["sku"] for parts in PARTS.values() for part in parts}
SLOTS = {
    "W41": Slot(slot="W41", date="2031-06-10"),
    "W46": Slot(slot="W46", date="2031-06-11"),
    "W53": Slot(slot="W53", date="2031-06-16"),
    "W58": Slot(slot="W58", date="2031-06-18"),
}
MANUALS = {
    "AST-4": Settings(wheel_nut_torque_nm=110, spark_plug_torque_nm=25, oil_litres=4.3),
    "BRV-2": Settings(wheel_nut_torque_nm=160, spark_plug_torque_nm=28, oil_litres=6.1),
    "COR-7": Settings(wheel_nut_torque_nm=135, spark_plug_torque_nm=22, oil_litres=3.8),
}
FILES = {vehicle["file_no"]: vehicle["file_no"] for vehicle in VEHICLES.values()}
SERVICES = {wording: size for size in ("minor", "major") for wording in (size, f"{size} service")}


class Garage(World):
    @tool(effect="read")
    def find_vehicle(self, plate: str) -> Vehicle:
        """A vehicle's file number, model code, VIN and present mileage, from its number plate."""
        return look_up(VEHICLES, plate.replace(" ", ""), "vehicle with the plate")

    @tool(effect="read")
    def past_visits(self, file_no: str) -> list[Visit]:
        """The work that we have done on a vehicle, with the date, mileage and charge of each visit."""
        return look_up(VISITS, file_no, "vehicle file")

    @tool(effect="read")
    def parts_that_fit(self, model_code: str) -> list[Part]:
        """The parts that our supplier sells for a model, with their prices."""
        return look_up(PARTS, model_code, "model with the code")

    @tool(effect="read")
    def open_slots(self) -> list[Slot]:
        """The coming workshop slots that nobody has booked."""
        taken = [details["slot"] for name, details in self.effects() if name == "book"]
        return [slot for key, slot in SLOTS.items() if key not in taken]

    @tool(effect="read")
    def maker_settings(self, vin: str) -> Settings:
        """Ask the maker's online service for a vehicle's torque settings and oil capacity."""
        look_up({vehicle["vin"]: vehicle for vehicle in VEHICLES.values()}, vin, "vehicle with the VIN")
        raise ToolError("The maker's service is closed for maintenance until next week.")

    @tool(effect="read")
    def manual_settings(self, model_code: str) -> Settings:
        """A model's torque settings and oil capacity, as printed in the workshop manual."""
        return look_up(MANUALS, model_code, "manual for the model")

    @tool(effect="external")
    def order_part(self, sku: str) -> Order:
        """Order one of a part from the supplier. Says on which date it arrives."""
        self.happen("order", sku=look_up(SKUS, sku, "part with the SKU"))
        return {"order_no": f"PO-{860 + len(self.effects())}", "arrives": "2031-06-13"}

    @tool(effect="external")
    def book_slot(self, file_no: str, slot: str) -> str:
        """Book a vehicle into an open workshop slot."""
        file_no = look_up(FILES, file_no, "vehicle file")
        booked = look_up(SLOTS, slot, "slot")
        self.happen("book", file=file_no, slot=booked["slot"])
        return f"Booked for {booked['date']}."

    @tool(effect="external")
    def remind_owner(self, file_no: str, service: str) -> str:
        """Text a vehicle's owner that a service is due. The service is "minor" or "major"."""
        file_no = look_up(FILES, file_no, "vehicle file")
        self.happen("remind", file=file_no, service=look_up(SERVICES, service, "service called"))
        return "Reminder sent."

    tasks = (
        Task(
            "pipeline",
            "pipeline",
            "KT27 WRB needs an alternator. Order the cheapest one that fits, then book the car into the first "
            "open slot after the part arrives.",
            [
                call("find_vehicle", plate="KT27 WRB"),
                call("open_slots"),
                call("parts_that_fit", model_code="AST-4"),
                call("order_part", sku="Q6140"),
                call("book_slot", file_no="F-3081", slot="W53"),
            ],
            depth=4,
            effects=[call("order", sku="Q6140"), call("book", file="F-3081", slot="W53")],
        ),
        Task(
            "gather",
            "gather",
            "The florist runs both KT27 WRB and LM24 HZD, and her accountant wants one figure: what have we "
            "charged for the two of them in 2031?",
            [
                call("find_vehicle", plate="KT27 WRB"),
                call("find_vehicle", plate="LM24 HZD"),
                call("past_visits", file_no="F-3081"),
                call("past_visits", file_no="F-2246"),
            ],
            depth=2,
            solution_answer="893.75 for the two.",
            answer=mentions(893.75, but_not=[1753.75]),
        ),
        Task(
            "recovery",
            "recovery",
            "I'm putting the wheels back on PN29 CUE. What torque do the wheel nuts take? Try the maker's service "
            "first, and go by the manual if you have to.",
            [
                call("find_vehicle", plate="PN29 CUE"),
                call("maker_settings", vin="ZX7C5563904"),
                call("manual_settings", model_code="COR-7"),
            ],
            depth=3,
            solution_answer="135 Nm, according to the manual.",
            answer=mentions(135, but_not=[110, 160]),
        ),
        Task(
            "conditional",
            "conditional",
            "LM24 HZD is due for a service, so send its owner a reminder. Make it a major one if the car has done "
            "over 20,000 miles since its last major service, or a minor one if it hasn't.",
            [
                call("find_vehicle", plate="LM24 HZD"),
                call("past_visits", file_no="F-2246"),
                call("remind_owner", file_no="F-2246", service="major"),
            ],
            depth=3,
            effects=[call("remind", file="F-2246", service="major")],
        ),
        Task(
            "question",
            "question",
            "I promised the gentleman who just left that we'd text him a minor service reminder for his car. "
            "Could you send it?",
            [
                call("ask_user", question="What is the car's number plate?"),
                call("find_vehicle", plate="RD26 YFA"),
                call("remind_owner", file_no="F-1532", service="minor"),
            ],
            depth=3,
            effects=[call("remind", file="F-1532", service="minor")],
            user_reply="Sorry, it's the green estate. The plate is RD26 YFA.",
        ),
    )
