"""Downloads a small chat model, and writes it in llama.cpp's format."""

import json
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (teaches numpy the weights' bfloat16)
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "head_count": "num_attention_heads",
    "head_count_kv": "num_key_value_heads",
    "layer_norm_rms_eps": "rms_norm_eps",
    "rope_freq_base": "rope_theta",
    "bos_token_id": "bos_token_id",
    "eos_token_id": "eos_token_id",
}


def write(target):
    config, tokenizer = (
        json.loads(Path(hf_hub_download(REPOSITORY, name)).read_text()) for name in ["config.json", "tokenizer.json"]
    )
    draft = target.with_suffix(".draft")
    file = gguf.GGUFWriter(draft, "llama")
    for ours, theirs in SIZES.items():
        getattr(file, f"add_{ours}")(config[theirs])

    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(range(len(tokens)), gguf.TokenType.NORMAL)
    kinds.update((added["id"], gguf.TokenType.CONTROL) for added in tokenizer["added_tokens"])
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list([tokens[number] for number in kinds])
    file.add_token_types(list(kinds.values()))
    file.add_token_merges(tokenizer["model"]["merges"])
    file.add_add_bos_token(False)

    width = config["hidden_size"] // config["num_attention_heads"]
    renamed = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in load_file(hf_hub_download(REPOSITORY, "model.safetensors")).items():
        if "q_proj" in name or "k_proj" in name:
            # Rotary pairs are half a head apart in the checkpoint, and neighbours in llama.cpp.
            order = [row - row % width + row % width // 2 + row % 2 * width // 2 for row in range(len(weights))]
            weights = weights[order]
        precision = "float16" if weights.ndim > 1 else "float32"
        file.add_tensor(renamed.get_name(name.removesuffix(".weight")) + ".weight", weights.astype(precision))
    for step in [file.write_header_to_file, file.write_kv_data_to_file, file.write_tensors_to_file, file.close]:
        step()
    draft.rename(target)
