"""What makes the agent better and cheaper with use: reused plans, tools' records, prompt variants and feedback."""

from forethought.learning.api import Learning
from forethought.learning.feedback import Feedback, FeedbackLog
from forethought.learning.learner import Learner
from forethought.learning.templates import Template, generalise
from forethought.learning.tool_records import ToolRecord
from forethought.learning.variants import Variant

__all__ = ["Feedback", "FeedbackLog", "Learner", "Learning", "Template", "ToolRecord", "Variant", "generalise"]
