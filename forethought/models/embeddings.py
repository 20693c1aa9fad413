"""Turns text into vectors, on this machine."""

import os
import threading
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from forethought.errors import ForethoughtError

MOST_TOKENS = 256
BATCH = 32
RETRY_SECONDS = 600


class NoEmbeddings(ForethoughtError):
    """The embedding model cannot be had, so a search goes by keywords alone."""


class Embedder:
    """Loads its model when first used."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._loading = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None
        self._failure = (0.0, "")

    def __call__(self, texts: Sequence[str]) -> list[Any]:
        import numpy as np

        tokenizer, session = self._model()
        wanted = {field.name for field in session.get_inputs()}
        vectors = []
        for start in range(0, len(texts), BATCH):
            encoded = tokenizer.encode_batch(list(texts[start : start + BATCH]))
            ids, mask = (np.array([getattr(one, part) for one in encoded]) for part in ("ids", "attention_mask"))
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            tokens = session.run(None, {name: inputs[name].astype(np.int64) for name in wanted})[0]
            pooled = (tokens * mask[..., None]).sum(axis=1).astype(np.float32)
            vectors += list(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))
        return vectors

    def _model(self) -> tuple[Any, Any]:
        with self._loading:
            # Without a network, each turn would otherwise sit through the download's retries.
            if self._loaded is None and time.time() - self._failure[0] > RETRY_SECONDS:
                try:
                    self._loaded = _load(self.name)
                except Exception as error:
                    self._failure = (time.time(), str(error).partition("\n")[0][:300])
        if self._loaded is None:
            raise NoEmbeddings(
                f"Memory is searched by keyword only, because {self.name} cannot be loaded: {self._failure[1]} "
                "Set memory.embedding_model to a folder that holds it, or memory.by_meaning to false."
            )
        return self._loaded


@cache
def embedder_named(name: str) -> Embedder:
    return Embedder(name)


def _load(name: str) -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(_file(name, "tokenizer.json"))
    tokenizer.enable_truncation(MOST_TOKENS)
    tokenizer.enable_padding()
    options = onnxruntime.SessionOptions()
    # A thread that spins while it waits takes a core from a local chat model.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = _file(name, "onnx/model.onnx")
    return tokenizer, onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _file(name: str, path: str) -> str:
    if (folder := Path(name).expanduser()).is_absolute():
        return str(folder / path)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, path)
    return cached if isinstance(cached, str) else hf_hub_download(name, path)
