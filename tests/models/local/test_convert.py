import gguf
import numpy as np

from forethought.models.local.convert import convert
from tests.models.local.checkpoint import write_checkpoint


def test_a_checkpoint_becomes_a_gguf_file_with_the_same_weights(tmp_path):
    weights = write_checkpoint(tmp_path / "checkpoint")
    convert(tmp_path / "checkpoint", tmp_path / "model.gguf")
    file = gguf.GGUFReader(tmp_path / "model.gguf")
    read = {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in file.tensors}

    assert len(read) == len(weights)
    assert np.array_equal(read["output_norm.weight"], weights["model.norm.weight"])
    assert np.allclose(read["token_embd.weight"], weights["model.embed_tokens.weight"], atol=0.01)
    assert np.allclose(read["blk.0.ffn_down.weight"], weights["model.layers.0.mlp.down_proj.weight"], atol=0.13)
    queries = weights["model.layers.0.self_attn.q_proj.weight"]
    assert np.allclose(read["blk.0.attn_q.weight"][[0, 1, 2, 3, 32, 33]], queries[[0, 16, 1, 17, 32, 48]], atol=0.13)
    assert file.fields["tokenizer.ggml.tokens"].contents() == ["a", "b", "ab", "<|im_end|>", "<think>", "[PAD5]"]
    assert file.fields["tokenizer.ggml.merges"].contents() == ["a b"]
    assert file.fields["smollm3.attention.head_count_kv"].contents() == 1
