"""The worlds of the test part. Reading them, or their transcripts, spoils them for tuning.

Progress lines show case ids, so a task is named only for its kind.
"""

from forethought.evals.scenarios.held_out.allotments import Allotments
from forethought.evals.scenarios.held_out.brewery import Brewery
from forethought.evals.scenarios.held_out.garage import Garage
from forethought.evals.scenarios.held_out.lettings import Lettings
from forethought.evals.scenarios.held_out.marina import Marina
from forethought.evals.scenarios.held_out.museum import Museum
from forethought.evals.scenarios.held_out.radio import Radio

WORLDS = (Marina, Brewery, Museum, Garage, Radio, Lettings, Allotments)
