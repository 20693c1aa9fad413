"""The worlds of the test part. Reading them, or their transcripts, spoils them for tuning.

Progress lines show case ids, so a task is named only for its kind.
"""

from forethought.evals.scenarios.held_out.choir import Choir
from forethought.evals.scenarios.held_out.clinic import Clinic
from forethought.evals.scenarios.held_out.college import College
from forethought.evals.scenarios.held_out.hosting import Hosting
from forethought.evals.scenarios.held_out.league import League
from forethought.evals.scenarios.held_out.printroom import Printroom
from forethought.evals.scenarios.held_out.utility import Utility

WORLDS = (Clinic, Hosting, College, Utility, League, Printroom, Choir)
