"""Contacts, forecasts and e-mail."""

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Contact(TypedDict):
    name: str
    email: str
    city: str


class Team(TypedDict):
    members: list[Contact]


class Forecast(TypedDict):
    city: str
    sky: str
    high_c: int


class Sent(TypedDict):
    message_id: str


CONTACTS = {
    "Mirela Voskin": Contact(name="Mirela Voskin", email="mv41@brindle.example", city="Dunmarrow"),
    "Odo Fenwhistle": Contact(name="Odo Fenwhistle", email="odo.f@brindle.example", city="Quillhaven"),
    "Tamsin Orlock": Contact(name="Tamsin Orlock", email="torlock@brindle.example", city="Eskerby"),
    "Bram Yelverly": Contact(name="Bram Yelverly", email="by@brindle.example", city="Eskerby"),
}
TEAMS = {"survey": ["Mirela Voskin", "Tamsin Orlock", "Bram Yelverly"], "catering": ["Odo Fenwhistle"]}
FORECASTS = {
    "Quillhaven": Forecast(city="Quillhaven", sky="sleet", high_c=4),
    "Dunmarrow": Forecast(city="Dunmarrow", sky="fog", high_c=13),
    "Eskerby": Forecast(city="Eskerby", sky="sunny", high_c=27),
}
KIT = "Bring your boots on Friday."


class Outings(World):
    @tool(effect="read")
    def find_contact(self, name: str) -> Contact:
        """Look a person up by full name. Gives their e-mail address and city."""
        return look_up(CONTACTS, name, "contact named")

    @tool(effect="read")
    def list_team(self, team: str) -> Team:
        """List the members of a team, with their e-mail addresses and cities."""
        names = look_up(TEAMS, team.lower().removesuffix(" team"), "team")
        return {"members": [CONTACTS[name] for name in names]}

    @tool(effect="read")
    def get_forecast(self, city: str) -> Forecast:
        """Tomorrow's weather in a city: the sky, and the high in Celsius."""
        return look_up(FORECASTS, city, "forecast for")

    @tool(effect="external")
    def send_email(self, to: str, subject: str, body: str) -> Sent:
        """Send an e-mail to one address."""
        if to.count("@") != 1 or " " in to.strip():
            raise ToolError(f"{to!r} is not one e-mail address.")
        self.happen("email", to=to, subject=subject, text=f"{subject}\n{body}")
        return {"message_id": f"M-{700 + len(self.effects())}"}

    tasks = (
        Task(
            "forecast-mail",
            "relay",
            "E-mail tomorrow's sky and high for Quillhaven to desk@brindle.example.",
            [
                call("get_forecast", city="Quillhaven"),
                call("send_email", to="desk@brindle.example", subject="Forecast", body="Sleet, 4 C."),
            ],
            depth=2,
            effects=[call("email", to="desk@brindle.example", text=mentions("sleet", 4, but_not=["fog", "sunny"]))],
        ),
        Task(
            "home-forecast",
            "relay",
            "Send Mirela Voskin an e-mail with tomorrow's sky and high in the city where she lives.",
            [
                call("find_contact", name="Mirela Voskin"),
                call("get_forecast", city="Dunmarrow"),
                call("send_email", to="mv41@brindle.example", subject="Forecast", body="Fog, 13 C."),
            ],
            depth=3,
            effects=[
                call(
                    "email", to="mv41@brindle.example", text=mentions(("fog", "foggy"), 13, but_not=["sleet", "sunny"])
                )
            ],
        ),
        Task(
            "team-mail",
            "fan_out",
            f'Send each member of the survey team their own e-mail with the subject "Kit" and the text "{KIT}"',
            [
                call("list_team", team="survey"),
                *(call("send_email", to=CONTACTS[name]["email"], subject="Kit", body=KIT) for name in TEAMS["survey"]),
            ],
            depth=2,
            effects=[
                call("email", to=CONTACTS[name]["email"], subject="Kit", text=mentions("boots", "Friday"))
                for name in TEAMS["survey"]
            ],
        ),
        Task(
            "only-if-rain",
            "conditional",
            "If it will rain in Eskerby tomorrow, e-mail desk@brindle.example that the picnic is off. "
            "If not, send nothing and tell me the high.",
            [call("get_forecast", city="Eskerby")],
            depth=1,
            solution_answer="No rain. The high is 27 C.",
            answer=mentions(27, but_not=[4, 13]),
        ),
        Task(
            "landlord",
            "question",
            "E-mail my landlord that the boiler is leaking.",
            [
                call("ask_user", question="What is your landlord's address?"),
                call("send_email", to="keys@harrowlets.example", subject="Boiler", body="The boiler is leaking."),
            ],
            depth=2,
            effects=[
                call(
                    "email",
                    to="keys@harrowlets.example",
                    text=mentions("boiler", ("leak", "leaks", "leaking", "leaky")),
                )
            ],
            user_reply="My landlord's address is keys@harrowlets.example.",
        ),
        Task(
            "either-venue",
            "conditional",
            'E-mail desk@brindle.example the word "garden" if it will be sunny in Dunmarrow tomorrow, '
            'and "library" if not.',
            [
                call("get_forecast", city="Dunmarrow"),
                call("send_email", to="desk@brindle.example", subject="Venue", body="library"),
            ],
            depth=2,
            effects=[call("email", to="desk@brindle.example", text=mentions("library", but_not=["garden"]))],
        ),
    )
