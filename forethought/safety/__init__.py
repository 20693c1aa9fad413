"""What may run, what may be said, and where text came from."""

from forethought.safety.defaults import implied_rules, loaded_files, own_files
from forethought.safety.gate import Gate
from forethought.safety.matching import unknown_names
from forethought.safety.policy import judge
from forethought.safety.provenance import Provenance
from forethought.safety.review import is_in_scope
from forethought.safety.secrets import SecretMask, secret_rules
from forethought.safety.text import Screen, screen_text
from forethought.safety.tracing import mask_traces
from forethought.safety.unmasking import Unmasker

__all__ = [
    "Gate",
    "Provenance",
    "Screen",
    "SecretMask",
    "Unmasker",
    "implied_rules",
    "is_in_scope",
    "judge",
    "loaded_files",
    "mask_traces",
    "own_files",
    "screen_text",
    "secret_rules",
    "unknown_names",
]
