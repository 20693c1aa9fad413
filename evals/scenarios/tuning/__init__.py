"""The worlds that the agent may be tuned on."""

from forethought.evals.scenarios.tuning.bank import Bank
from forethought.evals.scenarios.tuning.markets import Markets
from forethought.evals.scenarios.tuning.office import Office
from forethought.evals.scenarios.tuning.outings import Outings
from forethought.evals.scenarios.tuning.shop import Shop

WORLDS = (Outings, Shop, Bank, Markets, Office)
