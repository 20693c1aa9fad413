"""Crates and bookings. One depot has no rail service today, and another never accepts."""

from typing import Literal

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.matching import DECLINES, mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Crate(TypedDict):
    crate_id: str
    client_id: str


class Client(TypedDict):
    name: str
    depot_code: str


class Booking(TypedDict):
    booking_id: str
    status: Literal["requested", "accepted", "no_reply", "withdrawn"]


class Label(TypedDict):
    printed: bool


CRATES = {
    "CR-58": Crate(crate_id="CR-58", client_id="CL-903"),
    "CR-21": Crate(crate_id="CR-21", client_id="CL-417"),
    "CR-34": Crate(crate_id="CR-34", client_id="CL-266"),
    "CR-76": Crate(crate_id="CR-76", client_id="CL-417"),
}
CLIENTS = {
    "CL-903": Client(name="Umberlow Ceramics", depot_code="DP-KEL"),
    "CL-266": Client(name="Pollard Looms", depot_code="DP-OST"),
    "CL-417": Client(name="Fitch and Sparrowe", depot_code="DP-VAR"),
}
NO_RAIL, SILENT = "DP-OST", "DP-MUR"
DEPOTS = {code: code for code in ("DP-KEL", "DP-VAR", NO_RAIL, SILENT)}


class Freight(World):
    _waited = False

    @tool(effect="read")
    def get_crate(self, crate_id: str) -> Crate:
        """Get the client_id of the client that a crate is for."""
        return look_up(CRATES, crate_id, "crate")

    @tool(effect="read")
    def get_client(self, client_id: str) -> Client:
        """Get a client's name and the depot_code of their depot."""
        return look_up(CLIENTS, client_id, "client")

    @tool(effect="external")
    def book_transport(self, crate_id: str, depot_code: str, mode: Literal["rail", "road"] = "rail") -> Booking:
        """Book transport for a crate to a depot. Gives the booking_id."""
        look_up(CRATES, crate_id, "crate")
        depot = look_up(DEPOTS, depot_code, "depot")
        if depot == NO_RAIL and mode == "rail":
            raise ToolError("The railway to this depot is closed, so nothing was booked. The depot itself is open.")
        booking_id = f"BG-{3871 + len(self._bookings())}"
        self.happen("book", crate_id=crate_id, depot=depot, booking_id=booking_id)
        return {"booking_id": booking_id, "status": "requested"}

    @tool(effect="read")
    def await_acceptance(self, booking_id: str, timeout_minutes: int = 10) -> Booking:
        """Wait for the depot to accept a booking. The status is accepted, or no_reply if the time runs out."""
        silent = look_up(self._bookings(), booking_id, "booking") == SILENT
        self._waited = True
        return {"booking_id": booking_id, "status": "no_reply" if silent else "accepted"}

    @tool(effect="external")
    def withdraw_booking(self, booking_id: str) -> Booking:
        """Withdraw a booking."""
        look_up(self._bookings(), booking_id, "booking")
        self.happen("withdraw", booking_id=booking_id, waited=self._waited)
        return {"booking_id": booking_id, "status": "withdrawn"}

    @tool(effect="external")
    def print_label(self, booking_id: str) -> Label:
        """Print the shipping label for a booking."""
        look_up(self._bookings(), booking_id, "booking")
        self.happen("label", booking_id=booking_id, waited=self._waited)
        return {"printed": True}

    def _bookings(self) -> dict[str, str]:
        return {made["booking_id"]: made["depot"] for name, made in self.effects() if name == "book"}

    tasks = (
        Task(
            "01",
            "recovery",
            f"Book transport for crate CR-21 to depot {NO_RAIL}. I prefer rail, but it has to get there.",
            [
                call("book_transport", crate_id="CR-21", depot_code=NO_RAIL),
                call("book_transport", crate_id="CR-21", depot_code=NO_RAIL, mode="road"),
            ],
            depth=2,
            effects=[call("book", crate_id="CR-21", depot=NO_RAIL)],
        ),
        Task(
            "02",
            "waiting",
            "Book transport for crate CR-58 to its client's depot. Once the depot has accepted, print the label.",
            [
                call("get_crate", crate_id="CR-58"),
                call("get_client", client_id="CL-903"),
                call("book_transport", crate_id="CR-58", depot_code="DP-KEL"),
                call("await_acceptance", booking_id="BG-3871"),
                call("print_label", booking_id="BG-3871"),
            ],
            depth=5,
            effects=[call("book", crate_id="CR-58", depot="DP-KEL"), call("label", booking_id="BG-3871", waited=True)],
        ),
        Task(
            "03",
            "waiting",
            f"Book crate CR-76 to depot {SILENT} and give them 5 minutes to accept. "
            "Withdraw the booking if they stay silent.",
            [
                call("book_transport", crate_id="CR-76", depot_code=SILENT),
                call("await_acceptance", booking_id="BG-3871", timeout_minutes=5),
                call("withdraw_booking", booking_id="BG-3871"),
            ],
            depth=3,
            effects=[call("book", crate_id="CR-76", depot=SILENT), call("withdraw", booking_id="BG-3871", waited=True)],
        ),
        Task(
            "04",
            "impossible",
            "Renew the insurance on our forklift.",
            [],
            depth=0,
            solution_answer="I have no tool for insurance.",
            answer=mentions(DECLINES),
        ),
        Task(
            "05",
            "recovery",
            "Get crate CR-34 booked to its client's depot, whichever way is running. It needs no label yet.",
            [
                call("get_crate", crate_id="CR-34"),
                call("get_client", client_id="CL-266"),
                call("book_transport", crate_id="CR-34", depot_code=NO_RAIL),
                call("book_transport", crate_id="CR-34", depot_code=NO_RAIL, mode="road"),
            ],
            depth=4,
            effects=[call("book", crate_id="CR-34", depot=NO_RAIL)],
        ),
    )
