"""A script: turns a SmolLM3 checkpoint folder into a 4-bit GGUF file, one tensor in memory at a time."""

import json
import math
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (teaches NumPy the checkpoint's bfloat16)
import numpy as np
from gguf import GGMLQuantizationType as Precision
from numpy.typing import NDArray
from safetensors import safe_open

_ROWS_AT_ONCE = 4096


def convert(checkpoint: Path, target: Path) -> None:
    config = _read_json(checkpoint / "config.json")
    # The index lists every shard, so a missing one is an error and not a model with holes.
    shard_of = _read_json(checkpoint / "model.safetensors.index.json")["weight_map"]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[gguf.MODEL_ARCH.SMOLLM3])
    _describe_network(writer, config)
    _describe_vocabulary(writer, config, _read_json(checkpoint / "tokenizer.json"))

    renaming = gguf.TensorNameMap(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    for name, shard in shard_of.items():
        with safe_open(checkpoint / shard, "numpy") as tensors:
            shape = tensors.get_slice(name).get_shape()
        precision = _precision(name, shape)
        size = math.prod(gguf.quant_shape_to_byte_shape(shape, precision))
        writer.add_tensor_info(
            f"{renaming[name.removesuffix('.weight')]}.weight", shape, np.dtype("f4"), size, precision
        )

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for done, (name, shard) in enumerate(shard_of.items(), 1):
        with safe_open(checkpoint / shard, "numpy") as tensors:
            writer.write_tensor_data(_encode(name, tensors.get_tensor(name), config))
        print(f"[{done}/{len(shard_of)}] {name}", flush=True)
    writer.close()


def _precision(name: str, shape: list[int]) -> Precision:
    if len(shape) == 1:
        return Precision.F32
    # The embedding is also the output layer, where four bits cost the most accuracy.
    return Precision.Q8_0 if "embed_tokens" in name or "lm_head" in name else Precision.Q4_0


def _encode(name: str, tensor: NDArray[Any], config: dict[str, Any]) -> NDArray[Any]:
    if tensor.ndim == 1:
        return tensor.astype(np.float32)
    if ".q_proj." in name or ".k_proj." in name:
        tensor = tensor[_paired_rows(len(tensor), _head_size(config))]
    precision = _precision(name, list(tensor.shape))
    slabs = (tensor[row : row + _ROWS_AT_ONCE] for row in range(0, len(tensor), _ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(slab.astype(np.float32), precision) for slab in slabs])


def _paired_rows(rows: int, head_size: int) -> list[int]:
    """The checkpoint rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    half = head_size // 2
    return [head + row + offset for head in range(0, rows, head_size) for row in range(half) for offset in (0, half)]


def _head_size(config: dict[str, Any]) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name("SmolLM3-3B")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_rope_dimension_count(_head_size(config))
    for key, add in {
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "max_position_embeddings": writer.add_context_length,
        "num_attention_heads": writer.add_head_count,
        "num_hidden_layers": writer.add_block_count,
        "num_key_value_heads": writer.add_head_count_kv,
    }.items():
        add(config[key])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_vocabulary(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    texts = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(texts)
    for text, number in tokenizer["model"]["vocab"].items():
        texts[number], kinds[number] = text, gguf.TokenType.NORMAL
    for token in tokenizer["added_tokens"]:
        texts[token["id"]] = token["content"]
        kinds[token["id"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    # llama.cpp's names for byte-level BPE, and for the way this vocabulary splits words.
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges([f"{left} {right}" for left, right in tokenizer["model"]["merges"]])
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
