"""The worlds of the test part. Reading them, or their transcripts, spoils them for tuning."""

from forethought.evals.scenarios.held_out.archive import Archive
from forethought.evals.scenarios.held_out.freight import Freight
from forethought.evals.scenarios.held_out.glasshouse import Glasshouse
from forethought.evals.scenarios.held_out.studio import Studio
from forethought.evals.scenarios.held_out.theatre import Theatre

WORLDS = (Glasshouse, Archive, Freight, Theatre, Studio)
