"""One database for many users: their agents, their keys, and the workers that do their runs."""

from forethought.team.keys import Keys, is_a_user_name
from forethought.team.member import Member
from forethought.team.team import Team, is_on_postgres, work

__all__ = ["Keys", "Member", "Team", "is_a_user_name", "is_on_postgres", "work"]
