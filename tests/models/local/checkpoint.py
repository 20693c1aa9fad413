"""A checkpoint with SmolLM3's layout, and a few thousand random weights."""

import json

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

CONFIG = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "num_hidden_layers": 1,
    "max_position_embeddings": 512,
    "rms_norm_eps": 1e-6,
    "rope_theta": 5e6,
    "vocab_size": 6,
    "bos_token_id": 3,
    "eos_token_id": 3,
}
SHAPES = {
    "embed_tokens": (6, 64),
    "layers.0.input_layernorm": (64,),
    "layers.0.self_attn.q_proj": (64, 64),
    "layers.0.self_attn.k_proj": (32, 64),
    "layers.0.self_attn.v_proj": (32, 64),
    "layers.0.self_attn.o_proj": (64, 64),
    "layers.0.post_attention_layernorm": (64,),
    "layers.0.mlp.gate_proj": (96, 64),
    "layers.0.mlp.up_proj": (96, 64),
    "layers.0.mlp.down_proj": (64, 96),
    "norm": (64,),
}
TOKENIZER = {
    "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
    "added_tokens": [
        {"id": 3, "content": "<|im_end|>", "special": True},
        {"id": 4, "content": "<think>", "special": False},
    ],
}


def write_checkpoint(folder):
    folder.mkdir()
    random = np.random.default_rng(0)
    weights = {
        f"model.{name}.weight": random.uniform(-1, 1, shape).astype(ml_dtypes.bfloat16)
        for name, shape in SHAPES.items()
    }
    shard_of = {name: f"model-{number % 2}.safetensors" for number, name in enumerate(weights)}
    for shard in set(shard_of.values()):
        save_file({name: weights[name] for name in weights if shard_of[name] == shard}, folder / shard)
    for name, value in {
        "config": CONFIG,
        "tokenizer": TOKENIZER,
        "model.safetensors.index": {"weight_map": shard_of},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
    return {name: tensor.astype(np.float32) for name, tensor in weights.items()}
