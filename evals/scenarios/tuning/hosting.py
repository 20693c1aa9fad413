"""Services, builds and a team chat. Tools are in camel case and declare no result fields. One build is unhealthy."""

from typing import Any

from forethought.errors import ToolError
from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool

OWNERS = {"checkout": "t-heron", "search": "t-lynx", "thumbnails": "t-newt", "mailer": "t-vole"}
SERVICES = {name: name for name in OWNERS}
ERRORS = {"checkout": 0.42, "search": 1.37, "thumbnails": 0.95, "mailer": 3.18}
TEAMS = {
    "t-heron": {"channel": "#heron-room", "onCall": "Sunniva Brecht"},
    "t-lynx": {"channel": "#lynx-den", "onCall": "Tobiah Nkemelu"},
    "t-newt": {"channel": "#newt-pond", "onCall": "Carys Oduya"},
    "t-vole": {"channel": "#vole-burrow", "onCall": "Emeric Falkner"},
}
BUILDS = {
    "checkout": {871: "failed", 868: "passed", 864: "passed", 859: "failed"},
    "search": {540: "passed", 533: "passed"},
    "thumbnails": {212: "passed", 207: "passed"},
    "mailer": {96: "failed", 94: "passed"},
}
UNHEALTHY = 212
CHANNELS = {name[1:]: name for name in ("#releases", "#incidents", *(team["channel"] for team in TEAMS.values()))}


class Hosting(World):
    _waited = False

    @tool(effect="read")
    def listServices(self) -> dict[str, Any]:
        """List all services, each with the key of the team that owns it."""
        return {"items": [{"slug": name, "ownedBy": team} for name, team in OWNERS.items()], "total": len(OWNERS)}

    @tool(effect="read")
    def describeTeam(self, key: str) -> dict[str, Any]:
        """A team's chat channel, and who is on call for its services."""
        return look_up(TEAMS, key, "team with the key")

    @tool(effect="read")
    def getErrorRate(self, service: str) -> dict[str, Any]:
        """The percentage of a service's requests that are failing now."""
        service = look_up(SERVICES, service, "service")
        return {"slug": service, "errorPercent": ERRORS[service]}

    @tool(effect="read")
    def listBuilds(self, service: str) -> dict[str, Any]:
        """A service's recent builds, newest first, with the result of their tests."""
        builds = look_up(BUILDS, service, "service")
        return {"items": [{"number": number, "tests": tests} for number, tests in builds.items()], "total": len(builds)}

    @tool(effect="external")
    def startRollout(self, service: str, build: int) -> dict[str, Any]:
        """Start putting a build of a service live. Gives a job to wait for."""
        service = look_up(SERVICES, service, "service")
        if build not in BUILDS[service]:
            raise ToolError(f"{service} has no build {build}.")
        job = f"ro/{7730 + len(self._jobs())}"
        self.happen("rollout", service=service, build=build, job=job)
        return {"job": job, "state": "started"}

    @tool(effect="read")
    def awaitRollout(self, job: str, timeout_seconds: int = 300) -> dict[str, Any]:
        """Wait for a rollout to end. Its state is then healthy or unhealthy."""
        build = look_up(self._jobs(), job, "job")
        self._waited = True
        return {"job": job, "state": "unhealthy" if build == UNHEALTHY else "healthy"}

    @tool(effect="external")
    def revertRollout(self, job: str) -> dict[str, Any]:
        """Undo a rollout, putting the previous build back."""
        self.happen("revert", build=look_up(self._jobs(), job, "job"), waited=self._waited)
        return {"job": job, "state": "reverted"}

    @tool(effect="external")
    def postMessage(self, channel: str, text: str) -> dict[str, Any]:
        """Post in a chat channel."""
        channel = look_up(CHANNELS, channel.strip().removeprefix("#"), "channel")
        self.happen("post", channel=channel, text=text, waited=self._waited)
        return {"posted": True}

    def _jobs(self) -> dict[str, int]:
        return {made["job"]: made["build"] for name, made in self.effects() if name == "rollout"}

    tasks = (
        Task(
            "waiting-1",
            "waiting",
            "Roll out the newest checkout build whose tests passed. Once it's up and healthy, "
            "announce the build number in #releases.",
            [
                call("listBuilds", service="checkout"),
                call("startRollout", service="checkout", build=868),
                call("awaitRollout", job="ro/7730"),
                call("postMessage", channel="#releases", text="Build 868 of checkout is live."),
            ],
            depth=4,
            effects=[
                call("rollout", service="checkout", build=868),
                call("post", channel="#releases", text=mentions(("868", "v868"), but_not=[864]), waited=True),
            ],
        ),
        Task(
            "waiting-2",
            "waiting",
            "Ship build 212 of thumbnails and see how it comes up. If it's healthy, say so in #releases. "
            "If it isn't, just revert it and don't post anything.",
            [
                call("startRollout", service="thumbnails", build=212),
                call("awaitRollout", job="ro/7730"),
                call("revertRollout", job="ro/7730"),
            ],
            depth=3,
            effects=[call("rollout", service="thumbnails", build=212), call("revert", build=212, waited=True)],
        ),
        Task(
            "fan-out",
            "fan_out",
            "Who is on call for whichever of our services has the highest error rate right now?",
            [
                call("listServices"),
                *(call("getErrorRate", service=name) for name in OWNERS),
                call("describeTeam", key="t-vole"),
            ],
            depth=3,
            solution_answer="Emeric Falkner, for mailer.",
            answer=mentions(("Emeric", "Falkner"), but_not=["Brecht", "Nkemelu", "Oduya"]),
        ),
        Task(
            "relay",
            "relay",
            "Post the search service's current error rate in the channel of the team that owns it.",
            [
                call("getErrorRate", service="search"),
                call("listServices"),
                call("describeTeam", key="t-lynx"),
                call("postMessage", channel="#lynx-den", text="The error rate of search is 1.37%."),
            ],
            depth=3,
            effects=[call("post", channel="#lynx-den", text=mentions((1.37, 1.4), but_not=[0.42, 0.95, 3.18]))],
        ),
        Task(
            "conditional",
            "conditional",
            "If checkout's error rate is over 2%, raise it in #incidents. Otherwise leave it and just give me "
            "the figure.",
            [call("getErrorRate", service="checkout")],
            depth=1,
            solution_answer="It is 0.42%.",
            answer=mentions(0.42, but_not=[1.37, 0.95, 3.18]),
        ),
        Task(
            "no-tool",
            "no_tool",
            "Remind me, which port does HTTPS use by default?",
            [],
            depth=0,
            solution_answer="Port 443.",
            answer=mentions(443),
        ),
    )
