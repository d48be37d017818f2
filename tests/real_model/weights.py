"""Downloads a SmolLM2 model from its makers, and rewrites it in GGUF, the only format that llama.cpp reads."""

import json
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (The import teaches numpy the weights' type, bfloat16.)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import safe_open

SETTINGS = {
    "max_position_embeddings": gguf.GGUFWriter.add_context_length,
    "num_hidden_layers": gguf.GGUFWriter.add_block_count,
    "hidden_size": gguf.GGUFWriter.add_embedding_length,
    "intermediate_size": gguf.GGUFWriter.add_feed_forward_length,
    "num_attention_heads": gguf.GGUFWriter.add_head_count,
    "num_key_value_heads": gguf.GGUFWriter.add_head_count_kv,
    "rms_norm_eps": gguf.GGUFWriter.add_layer_norm_rms_eps,
    "rope_theta": gguf.GGUFWriter.add_rope_freq_base,
}


def convert(repository, target):
    folder = Path(snapshot_download(repository, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    for key, add in SETTINGS.items():
        add(writer, config[key])
    add_tokenizer(writer, folder)
    add_tensors(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_tokenizer(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    by_id = {id: token for token, id in tokenizer["model"]["vocab"].items()}
    kinds = {token["id"]: gguf.TokenType.CONTROL for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[id] for id in range(len(by_id))])
    writer.add_token_types([kinds.get(id, gguf.TokenType.NORMAL) for id in range(len(by_id))])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def add_tensors(writer, folder, config):
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with safe_open(folder / "model.safetensors", "numpy") as tensors:
        for name in tensors.keys():  # noqa: SIM118  (The file is no mapping.)
            tensor = tensors.get_tensor(name)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                tensor = tensor[paired_rows(len(tensor), head_size)]
            precision = np.float32 if tensor.ndim == 1 else np.float16
            writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor.astype(precision))


def paired_rows(count, head_size):
    """Position encoding turns a head's rows in pairs. The download keeps them half a head apart, GGUF side by side."""
    half = head_size // 2
    return [
        row
        for head in range(0, count, head_size)
        for first in range(head, head + half)
        for row in (first, first + half)
    ]
