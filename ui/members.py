"""Those who have signed in to a team's app."""

import hashlib
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from forethought.ui.oidc import SignIn
from forethought.ui.runner import Notify, Runner

if TYPE_CHECKING:
    from forethought.team.team import Team

# Streamlit's cookie, which it splits into several if it is long.
_COOKIE = "_streamlit_user"


class Members:
    def __init__(self, team: "Team", sign_in: SignIn, say: Notify) -> None:
        self.sign_in = sign_in
        self._team = team
        self._say = say
        self._runners: dict[str, Runner] = {}
        self._tickets: set[str] = set()
        self._joining = threading.Lock()

    def admit(self, user: str, cookies: Mapping[str, str]) -> Runner:
        """For a user whose cookies Streamlit has checked. All their tabs share the runner."""
        with self._joining:
            if user not in self._runners:
                self._runners[user] = Runner(lambda notify: self._team.agent_for(user, notify=notify), self._say)
            self._tickets.add(_ticket(cookies))
            return self._runners[user]

    def has_admitted(self, cookies: Mapping[str, str]) -> bool:
        return _COOKIE in cookies and _ticket(cookies) in self._tickets

    def close(self) -> None:
        with self._joining:
            for runner in self._runners.values():
                runner.close()


def _ticket(cookies: Mapping[str, str]) -> str:
    signed = sorted(item for item in cookies.items() if item[0].startswith(_COOKIE))
    return hashlib.sha256(repr(signed).encode()).hexdigest()
