"""The worlds that the agent may be tuned on."""

from forethought.evals.scenarios.tuning.archive import Archive
from forethought.evals.scenarios.tuning.bank import Bank
from forethought.evals.scenarios.tuning.choir import Choir
from forethought.evals.scenarios.tuning.clinic import Clinic
from forethought.evals.scenarios.tuning.college import College
from forethought.evals.scenarios.tuning.freight import Freight
from forethought.evals.scenarios.tuning.glasshouse import Glasshouse
from forethought.evals.scenarios.tuning.hosting import Hosting
from forethought.evals.scenarios.tuning.league import League
from forethought.evals.scenarios.tuning.markets import Markets
from forethought.evals.scenarios.tuning.office import Office
from forethought.evals.scenarios.tuning.outings import Outings
from forethought.evals.scenarios.tuning.printroom import Printroom
from forethought.evals.scenarios.tuning.shop import Shop
from forethought.evals.scenarios.tuning.studio import Studio
from forethought.evals.scenarios.tuning.theatre import Theatre
from forethought.evals.scenarios.tuning.utility import Utility

WORLDS = (
    Outings,
    Shop,
    Bank,
    Markets,
    Office,
    Glasshouse,
    Archive,
    Freight,
    Theatre,
    Studio,
    Clinic,
    Hosting,
    College,
    Utility,
    League,
    Printroom,
    Choir,
)
