"""Has the model write a plan or an answer, reviews the plan, and grades the answer."""

from forethought.planning.answers import answer_as_data, is_data, plan_answer
from forethought.planning.check import check_plan
from forethought.planning.confidence import Grader
from forethought.planning.conversation import Proposal
from forethought.planning.loops import reason_to_stop
from forethought.planning.phases import with_question
from forethought.planning.planner import Planner
from forethought.planning.review import Reviewer
from forethought.planning.strategies import check_tools, planning_for

__all__ = [
    "Grader",
    "Planner",
    "Proposal",
    "Reviewer",
    "answer_as_data",
    "check_plan",
    "check_tools",
    "is_data",
    "plan_answer",
    "planning_for",
    "reason_to_stop",
    "with_question",
]
