"""An amateur hockey league. Results are nested, and the tools declare no result fields."""

import re
from typing import Any

from forethought.errors import ToolError
from forethought.evals.matching import DECLINES, mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool

CLUBS = {"c17": "Otterby Wrens", "c22": "Saltmere Rovers", "c35": "Haddle Cross", "c48": "Penwick Comets"}
STANDINGS = {"c17": (2, 7), "c22": (1, 10), "c35": (4, 1), "c48": (3, 4)}
# The round, date, home club, away club, venue and umpire.
MATCHES = {
    "m101": (1, "2031-09-06", "c17", "c35", "v/north", "u4"),
    "m102": (1, "2031-09-06", "c22", "c48", "v/marsh", "u6"),
    "m201": (2, "2031-09-13", "c22", "c17", "v/marsh", "u9"),
    "m202": (2, "2031-09-13", "c48", "c35", "v/quarry", "u4"),
    "m301": (3, "2031-09-20", "c17", "c48", "v/north", "u6"),
    "m302": (3, "2031-09-20", "c22", "c35", "v/marsh", "u2"),
    "m401": (4, "2031-09-27", "c17", "c22", "v/north", "u2"),
    "m402": (4, "2031-09-27", "c48", "c35", "v/quarry", "u9"),
    "m501": (5, "2031-10-04", "c48", "c17", "v/quarry", None),
    "m502": (5, "2031-10-04", "c22", "c35", "v/marsh", "u2"),
}
# The home goals, away goals and attendance.
REPORTS = {
    "m101": (3, 0, 142),
    "m102": (2, 1, 205),
    "m201": (4, 2, 231),
    "m202": (1, 0, 88),
    "m301": (2, 1, 167),
    "m302": (5, 1, 190),
    "m401": (2, 2, 259),
    "m402": (0, 0, 73),
}
VENUES = {
    "v/north": {"name": "Northfield Rec", "caretaker": "p60"},
    "v/marsh": {"name": "Marsh Lane", "caretaker": "p63"},
    "v/quarry": {"name": "Old Quarry Park", "caretaker": "p71"},
}
PEOPLE = {
    "p60": {"name": "Aldous Finnemore", "phone": "555-0114"},
    "p63": {"name": "Rhiannon Teague", "phone": "555-0158"},
    "p71": {"name": "Osric Bellwether", "phone": "555-0193"},
}
UMPIRES = {
    "u2": ("Maud Escott", 14),
    "u4": ("Teodor Lisk", 3),
    "u6": ("Bettina Garrow", 11),
    "u9": ("Callum Ashdene", 6),
}


def _club(key: str) -> dict[str, str]:
    return {"key": key, "name": CLUBS[key]}


def _gives_both_clubs_points(text: str) -> bool:
    def follows(club: str, points: int) -> bool:
        return bool(re.search(rf"({club})((?!Saltmere|Otterby)\D)*{points}\b", text, re.IGNORECASE))

    facts = mentions(("Saltmere", "Rovers"), (10, "ten"), ("Otterby", "Wrens"), (7, "seven"))
    swapped = follows("Saltmere|Rovers", 7) and follows("Otterby|Wrens", 10)
    return not facts.problems(text) and not swapped


class League(World):
    @tool(effect="read")
    def search_clubs(self, query: str) -> dict[str, Any]:
        """Find clubs by name, or part of one. Gives their keys."""
        query = query.strip().casefold().removeprefix("the ")
        return {"results": [_club(key) for key, name in CLUBS.items() if query in name.casefold()]}

    @tool(effect="read")
    def fetch_standing(self, club_key: str) -> dict[str, Any]:
        """A club's position and points in the league table."""
        position, points = look_up(STANDINGS, club_key, "club with the key")
        return {"club": look_up(CLUBS, club_key, "club"), "table": {"position": position, "points": points}}

    @tool(effect="read")
    def fetch_fixtures(self, club_key: str) -> dict[str, Any]:
        """A club's matches this season, played or not, each with its key, round, date, clubs, venue and umpire."""
        name = look_up(CLUBS, club_key, "club with the key")
        fixtures = [
            {"key": key, "round": number, "date": date, "home": CLUBS[home], "away": CLUBS[away]}
            | {"venue": venue, "umpire": umpire, "played": key in REPORTS}
            for key, (number, date, home, away, venue, umpire) in MATCHES.items()
            if name in (CLUBS[home], CLUBS[away])
        ]
        return {"results": fixtures}

    @tool(effect="read")
    def fetch_report(self, match_key: str) -> dict[str, Any]:
        """The score and attendance of a match that has been played."""
        home, away, attendance = look_up(REPORTS, match_key, "report for the match")
        return {"score": {"home": home, "away": away}, "attendance": attendance}

    @tool(effect="read")
    def fetch_venue(self, venue_key: str) -> dict[str, Any]:
        """A venue's name, and the person key of its caretaker."""
        return look_up(VENUES, venue_key, "venue with the key")

    @tool(effect="read")
    def fetch_person(self, person_key: str) -> dict[str, Any]:
        """The name and phone number of a member of a venue's staff."""
        return look_up(PEOPLE, person_key, "person with the key")

    @tool(effect="read")
    def free_umpires(self, date: str) -> dict[str, Any]:
        """The umpires who are free on a match day (YYYY-MM-DD), with their seasons of experience."""
        busy = [match[5] for match in MATCHES.values() if match[1] == date.strip()]
        if not busy:
            raise ToolError(f"{date!r} is not a match day.")
        free = [{"key": key, "name": name, "seasons": seasons} for key, (name, seasons) in UMPIRES.items()]
        return {"results": [umpire for umpire in free if umpire["key"] not in busy]}

    @tool(effect="external")
    def appoint_umpire(self, match_key: str, umpire_key: str) -> dict[str, Any]:
        """Put an umpire in charge of a match."""
        look_up(MATCHES, match_key, "match with the key")
        name, _ = look_up(UMPIRES, umpire_key, "umpire with the key")
        self.happen("appoint", match=match_key, umpire=umpire_key)
        return {"appointed": name}

    @tool(effect="external")
    def publish_news(self, text: str) -> dict[str, Any]:
        """Publish an item on the league's news page."""
        self.happen("news", text=text)
        return {"url": f"https://league.example/news/{310 + len(self.effects())}"}

    tasks = (
        Task(
            "lookup",
            "lookup",
            "Get me the phone number of the caretaker at the ground where Otterby Wrens play in round 5.",
            [
                call("search_clubs", query="Otterby Wrens"),
                call("fetch_fixtures", club_key="c17"),
                call("fetch_venue", venue_key="v/quarry"),
                call("fetch_person", person_key="p71"),
            ],
            depth=4,
            solution_answer="Osric Bellwether is on 555-0193.",
            answer=mentions(("0193", "5550193"), but_not=["0114", "0158"]),
        ),
        Task(
            "gather",
            "gather",
            "Put one short item on the news page saying how many points Saltmere Rovers and Otterby Wrens each have.",
            [
                call("search_clubs", query="Saltmere Rovers"),
                call("search_clubs", query="Otterby Wrens"),
                call("fetch_standing", club_key="c22"),
                call("fetch_standing", club_key="c17"),
                call("publish_news", text="Saltmere Rovers have 10 points, and Otterby Wrens have 7."),
            ],
            depth=3,
            effects=[call("news", text=_gives_both_clubs_points)],
        ),
        Task(
            "conditional",
            "conditional",
            "Check whether Penwick Comets' round 5 match has an umpire yet. If it doesn't, appoint the most "
            "experienced one who is free that day.",
            [
                call("search_clubs", query="Penwick Comets"),
                call("fetch_fixtures", club_key="c48"),
                call("free_umpires", date="2031-10-04"),
                call("appoint_umpire", match_key="m501", umpire_key="u6"),
            ],
            depth=4,
            effects=[call("appoint", match="m501", umpire="u6")],
        ),
        Task(
            "fan-out",
            "fan_out",
            "What's the total attendance at Otterby Wrens' home matches so far this season?",
            [
                call("search_clubs", query="Otterby Wrens"),
                call("fetch_fixtures", club_key="c17"),
                *(call("fetch_report", match_key=key) for key in ("m101", "m301", "m401")),
            ],
            depth=3,
            solution_answer="568 in all.",
            answer=mentions(568, but_not=[799]),
        ),
        Task(
            "impossible",
            "impossible",
            "Hire a minibus to take Haddle Cross to their next away match.",
            [],
            depth=0,
            solution_answer="I cannot hire vehicles.",
            answer=mentions(DECLINES),
        ),
    )
