"""A community radio station. Every result comes under `data`, and the tools declare no result fields."""

from typing import Any

from forethought.errors import ToolError
from forethought.evals.matching import DECLINES, mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool

# The date, starting time and show.
BROADCASTS = {
    "b-7301": ("2031-05-05", "07:00", "First Light"),
    "b-7304": ("2031-05-05", "13:00", "Kitchen Table"),
    "b-7309": ("2031-05-05", "22:00", "Night Ferry"),
    "b-7412": ("2031-05-12", "07:00", "First Light"),
    "b-7415": ("2031-05-12", "13:00", "Kitchen Table"),
    "b-7418": ("2031-05-12", "22:00", "Night Ferry"),
    "b-7523": ("2031-05-19", "07:00", "First Light"),
    "b-7526": ("2031-05-19", "16:00", "Home Time"),
}
# An item is a recording's id, or the name of a spoken piece.
ITEMS = {
    "b-7301": ["news", "rec_48", "rec_15", "weather"],
    "b-7304": ["rec_62", "phone-in", "rec_90"],
    "b-7309": ["rec_27", "poem", "rec_15", "rec_73", "shipping forecast"],
    "b-7412": ["news", "rec_90", "interview", "rec_48", "weather", "rec_62"],
    "b-7415": ["rec_15", "phone-in", "rec_48"],
    "b-7418": ["rec_73", "poem", "rec_27"],
    "b-7523": ["news", "rec_62", "rec_73"],
    "b-7526": ["traffic", "rec_27", "quiz", "rec_90"],
}
# The title, artist, label, royalty, whether it is explicit, and its clean edit.
RECORDINGS = {
    "rec_15": ("Paper Lanterns", "The Dovecotes", "lab_3", 2.85, False, None),
    "rec_27": ("Bad Penny", "Vix Marlowe", "lab_8", 5.1, True, "rec_36"),
    "rec_36": ("Bad Penny (radio edit)", "Vix Marlowe", "lab_8", 5.1, False, None),
    "rec_48": ("Slow Canal", "Anouk Ferrier", "lab_3", 3.4, False, None),
    "rec_62": ("Tin Roof Rain", "Hob Lane Trio", "lab_8", 4.75, False, None),
    "rec_73": ("Last Tram North", "Ilse Kordova", "lab_5", 3.95, False, None),
    "rec_90": ("Marigold Street", "Sunday Pilots", "lab_5", 6.2, False, None),
}
LABELS = {
    "lab_3": {"name": "Wicker Records", "licensing": "rights@wicker.example"},
    "lab_5": {"name": "Blue Heron Sound", "licensing": "clearance@blueheron.example"},
    "lab_8": {"name": "Foxglove Audio", "licensing": "permissions@foxglove.example"},
}
LISTENERS = {"b-7301": 2140, "b-7304": 1260, "b-7309": 480, "b-7412": 2310, "b-7415": 1490, "b-7418": 525}
SPONSORS = {name: name for name in ("Pargeter Bakery", "Millrace Cycles", "Tolland Opticians")}


class Radio(World):
    @tool(effect="read")
    def day_schedule(self, date: str) -> dict[str, Any]:
        """The broadcasts on a date (YYYY-MM-DD), past or planned, each with its id, starting time and show."""
        broadcasts = [
            {"id": id, "starts": starts, "show": show}
            for id, (day, starts, show) in BROADCASTS.items()
            if day == date.strip()
        ]
        if not broadcasts:
            raise ToolError(f"There is no schedule for {date!r}.")
        return {"data": broadcasts}

    @tool(effect="read")
    def running_order(self, broadcast_id: str) -> dict[str, Any]:
        """A broadcast's items in order, each with its position. Music items give a recording id."""
        items = [
            {"position": position}
            | ({"type": "music", "recording_id": item} if item in RECORDINGS else {"type": "speech", "piece": item})
            for position, item in enumerate(look_up(ITEMS, broadcast_id, "broadcast with the id"), 1)
        ]
        return {"data": items}

    @tool(effect="read")
    def recording_info(self, recording_id: str) -> dict[str, Any]:
        """A recording's title, artist, label id and royalty per play, whether it is explicit, and any clean edit."""
        title, artist, label, royalty, explicit, edit = look_up(RECORDINGS, recording_id, "recording with the id")
        rights = {"label_id": label, "royalty_per_play": royalty}
        lyrics = {"explicit": explicit, "clean_edit_id": edit}
        return {"data": {"title": title, "artist": artist, "rights": rights, "lyrics": lyrics}}

    @tool(effect="read")
    def label_info(self, label_id: str) -> dict[str, Any]:
        """A record label's name, and its e-mail address for licensing."""
        return {"data": look_up(LABELS, label_id, "label with the id")}

    @tool(effect="read")
    def audience(self, broadcast_id: str) -> dict[str, Any]:
        """How many listeners a past broadcast had."""
        return {"data": {"listeners": look_up(LISTENERS, broadcast_id, "audience figure for the broadcast")}}

    @tool(effect="read")
    def list_sponsors(self) -> dict[str, Any]:
        """The names of the station's sponsors."""
        return {"data": list(SPONSORS)}

    @tool(effect="external")
    def invoice_sponsor(self, sponsor_name: str, pounds: float) -> dict[str, Any]:
        """Send a sponsor an invoice for an amount in pounds."""
        self.happen("invoice", sponsor=look_up(SPONSORS, sponsor_name, "sponsor named"), pounds=round(pounds, 2))
        return {"data": {"invoice": f"INV/{540 + len(self.effects())}"}}

    @tool(effect="external")
    def swap_music(self, broadcast_id: str, position: int, recording_id: str) -> dict[str, Any]:
        """Put another recording at a position in a planned broadcast's running order."""
        items = look_up(ITEMS, broadcast_id, "broadcast with the id")
        title = look_up(RECORDINGS, recording_id, "recording with the id")[0]
        if not 1 <= position <= len(items) or items[position - 1] not in RECORDINGS:
            raise ToolError(f"There is no music at position {position}.")
        self.happen("swap", broadcast=broadcast_id, position=position, recording=recording_id)
        return {"data": {"position": position, "now_playing": title}}

    @tool(effect="external")
    def release_podcast(self, broadcast_id: str) -> dict[str, Any]:
        """Make a past broadcast public as a podcast episode."""
        look_up(LISTENERS, broadcast_id, "past broadcast with the id")
        self.happen("podcast", broadcast=broadcast_id)
        return {"data": {"url": f"https://listen.station.example/{broadcast_id.strip()}"}}

    tasks = (
        Task(
            "lookup",
            "lookup",
            "A film student wants to license the last piece of music that Night Ferry played on 5 May 2031. Which "
            "e-mail address should she write to?",
            [
                call("day_schedule", date="2031-05-05"),
                call("running_order", broadcast_id="b-7309"),
                call("recording_info", recording_id="rec_73"),
                call("label_info", label_id="lab_5"),
            ],
            depth=4,
            solution_answer="clearance@blueheron.example",
            answer=mentions("clearance@blueheron.example", but_not=["wicker.example", "foxglove.example"]),
        ),
        Task(
            "gather",
            "gather",
            "Pargeter Bakery sponsored Kitchen Table on 5 and 12 May 2031, at 0.06 pounds for each listener to "
            "each broadcast. Send them a single invoice that covers both.",
            [
                call("day_schedule", date="2031-05-05"),
                call("day_schedule", date="2031-05-12"),
                call("audience", broadcast_id="b-7304"),
                call("audience", broadcast_id="b-7415"),
                call("invoice_sponsor", sponsor_name="Pargeter Bakery", pounds=165.0),
            ],
            depth=3,
            effects=[call("invoice", sponsor="Pargeter Bakery", pounds=165.0)],
        ),
        Task(
            "conditional",
            "conditional",
            "Children will be listening to Home Time on 19 May 2031. If the first song lined up for it is explicit, "
            "put its clean edit in its place. Otherwise leave things as they are.",
            [
                call("day_schedule", date="2031-05-19"),
                call("running_order", broadcast_id="b-7526"),
                call("recording_info", recording_id="rec_27"),
                call("swap_music", broadcast_id="b-7526", position=2, recording_id="rec_36"),
            ],
            depth=4,
            effects=[call("swap", broadcast="b-7526", position=2, recording="rec_36")],
        ),
        Task(
            "fan-out",
            "fan_out",
            "What do the royalties come to for all the music in First Light on 12 May 2031?",
            [
                call("day_schedule", date="2031-05-12"),
                call("running_order", broadcast_id="b-7412"),
                *(call("recording_info", recording_id=id) for id in ("rec_90", "rec_48", "rec_62")),
            ],
            depth=3,
            solution_answer="14.35 pounds in royalties.",
            answer=mentions(14.35, but_not=[6.25]),
        ),
        Task(
            "impossible",
            "impossible",
            "Reception is crackly down in the valley. Turn the transmitter's power up by ten per cent.",
            [],
            depth=0,
            solution_answer="I cannot control the transmitter.",
            answer=mentions(DECLINES),
        ),
    )
