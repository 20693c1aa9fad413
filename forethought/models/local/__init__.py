"""The default model: SmolLM3-3B on llama.cpp, prepared once on the user's machine."""

from forethought.models.local.preparation import is_ready, local_model_status

__all__ = ["is_ready", "local_model_status"]
