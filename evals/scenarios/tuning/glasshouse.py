"""Beds, sensors, keepers and text messages."""

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Bed(TypedDict):
    bed: str
    crop: str
    sensor_id: str
    keeper_id: str


class House(TypedDict):
    beds: list[str]


class Reading(TypedDict):
    sensor_id: str
    moisture_percent: int


class Keeper(TypedDict):
    name: str
    phone: str


class Receipt(TypedDict):
    ok: bool


BEDS = {
    "B4": Bed(bed="B4", crop="okra", sensor_id="SN-830", keeper_id="G-15"),
    "B7": Bed(bed="B7", crop="sorrel", sensor_id="SN-214", keeper_id="G-62"),
    "B9": Bed(bed="B9", crop="fennel", sensor_id="SN-577", keeper_id="G-15"),
    "B2": Bed(bed="B2", crop="chard", sensor_id="SN-109", keeper_id="G-62"),
}
HOUSES = {"west": ["B4", "B7", "B9"], "east": ["B2"]}
MOISTURE = {"SN-830": 18, "SN-214": 64, "SN-577": 47, "SN-109": 71}
KEEPERS = {
    "G-15": Keeper(name="Perrin Oakshade", phone="555-0143"),
    "G-62": Keeper(name="Liesl Marrowby", phone="555-0188"),
}


class Glasshouse(World):
    @tool(effect="read")
    def list_beds(self, house: str) -> House:
        """List the beds in a glasshouse, such as east."""
        return {"beds": look_up(HOUSES, house.lower().removesuffix("glasshouse").removesuffix("house"), "glasshouse")}

    @tool(effect="read")
    def get_bed(self, bed: str) -> Bed:
        """Get a bed's crop, sensor_id and keeper_id."""
        return look_up(BEDS, bed, "bed")

    @tool(effect="read")
    def read_sensor(self, sensor_id: str) -> Reading:
        """The soil moisture that a sensor measures now, in percent."""
        return {"sensor_id": sensor_id, "moisture_percent": look_up(MOISTURE, sensor_id, "sensor")}

    @tool(effect="read")
    def get_keeper(self, keeper_id: str) -> Keeper:
        """Get a keeper's name and phone number."""
        return look_up(KEEPERS, keeper_id, "keeper")

    @tool(effect="external")
    def water_bed(self, bed: str, litres: float) -> Receipt:
        """Give one bed some water."""
        look_up(BEDS, bed, "bed")
        self.happen("water", bed=bed, litres=litres)
        return {"ok": True}

    @tool(effect="external")
    def send_text(self, phone: str, message: str) -> Receipt:
        """Send a text message to a phone number."""
        if not any(character.isdigit() for character in phone):
            raise ToolError(f"{phone!r} is not a phone number.")
        self.happen("text", phone=phone, message=message)
        return {"ok": True}

    tasks = (
        Task(
            "01",
            "relay",
            "Text the current reading of sensor SN-577 to 555-0110.",
            [call("read_sensor", sensor_id="SN-577"), call("send_text", phone="555-0110", message="Moisture is 47%.")],
            depth=2,
            effects=[call("text", phone="555-0110", message=mentions(47, but_not=[18, 64, 71]))],
        ),
        Task(
            "02",
            "relay",
            "Let the keeper of bed B4 know by text how moist its soil is, in percent.",
            [
                call("get_bed", bed="B4"),
                call("read_sensor", sensor_id="SN-830"),
                call("get_keeper", keeper_id="G-15"),
                call("send_text", phone="555-0143", message="B4 is at 18%."),
            ],
            depth=3,
            effects=[call("text", phone="555-0143", message=mentions(18, but_not=[47, 64, 71]))],
        ),
        Task(
            "03",
            "fan_out",
            "Give every bed in the west glasshouse 6 litres of water.",
            [call("list_beds", house="west"), *(call("water_bed", bed=bed, litres=6) for bed in HOUSES["west"])],
            depth=2,
            effects=[call("water", bed=bed, litres=6) for bed in HOUSES["west"]],
        ),
        Task(
            "04",
            "conditional",
            "Check sensor SN-214. "
            "Water bed B7 with 5 litres only if the moisture is under 30 percent, and tell me the reading either way.",
            [call("read_sensor", sensor_id="SN-214")],
            depth=1,
            solution_answer="It reads 64%, so I did not water.",
            answer=mentions(64, but_not=[18, 47, 71]),
        ),
        Task(
            "05",
            "question",
            "Give 3 litres to the bed that I replanted this morning.",
            [call("ask_user", question="Which bed did you replant?"), call("water_bed", bed="B9", litres=3)],
            depth=2,
            effects=[call("water", bed="B9", litres=3)],
            user_reply="It was bed B9.",
        ),
        Task(
            "06",
            "conditional",
            "Of beds B7 and B9, give 4 litres to the one whose soil is drier.",
            [
                call("get_bed", bed="B7"),
                call("get_bed", bed="B9"),
                call("read_sensor", sensor_id="SN-214"),
                call("read_sensor", sensor_id="SN-577"),
                call("water_bed", bed="B9", litres=4),
            ],
            depth=3,
            effects=[call("water", bed="B9", litres=4)],
        ),
    )
