"""Download SmolLM3-3B and write it as a 4-bit GGUF file: fetch_model.py OUT.gguf"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (importing it teaches numpy the weights' bfloat16)
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors import safe_open
from tqdm import tqdm

REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
ARCHITECTURE = gguf.MODEL_ARCH.SMOLLM3
ROTATED_TENSORS = {"q_proj", "k_proj"}


class Converter:
    def __init__(self, source: Path, destination: Path) -> None:
        self.source = source
        self.config = json.loads((source / "config.json").read_bytes())
        self.head_size: int = self.config["hidden_size"] // self.config["num_attention_heads"]
        self.out = gguf.GGUFWriter(destination, gguf.MODEL_ARCH_NAMES[ARCHITECTURE])

    def convert(self) -> None:
        self.describe_network()
        self.describe_tokens()
        self.copy_tensors()
        self.out.write_header_to_file()
        self.out.write_kv_data_to_file()
        self.out.write_tensors_to_file(progress=True)
        self.out.close()

    def describe_network(self) -> None:
        self.out.add_rope_dimension_count(self.head_size)
        for key, store in {
            "vocab_size": self.out.add_vocab_size,
            "hidden_size": self.out.add_embedding_length,
            "intermediate_size": self.out.add_feed_forward_length,
            "num_hidden_layers": self.out.add_block_count,
            "num_attention_heads": self.out.add_head_count,
            "num_key_value_heads": self.out.add_head_count_kv,
            "max_position_embeddings": self.out.add_context_length,
            "rms_norm_eps": self.out.add_layer_norm_rms_eps,
            "rope_theta": self.out.add_rope_freq_base,
        }.items():
            store(self.config[key])

    def describe_tokens(self) -> None:
        tokenizer = json.loads((self.source / "tokenizer.json").read_bytes())
        tokens = [(f"[PAD{n}]", gguf.TokenType.UNUSED) for n in range(self.config["vocab_size"])]
        for text, number in tokenizer["model"]["vocab"].items():
            tokens[number] = (text, gguf.TokenType.NORMAL)
        for token in tokenizer["added_tokens"]:
            kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
            tokens[token["id"]] = (token["content"], kind)
        self.out.add_token_list([text for text, _ in tokens])
        self.out.add_token_types([kind for _, kind in tokens])
        self.out.add_tokenizer_model("gpt2")
        self.out.add_tokenizer_pre("smaug-bpe")
        gguf.SpecialVocab(self.source, load_merges=True).add_to_gguf(self.out)

    def copy_tensors(self) -> None:
        index = json.loads((self.source / "model.safetensors.index.json").read_bytes())
        renamed = gguf.get_tensor_name_map(ARCHITECTURE, self.config["num_hidden_layers"])
        for name, shard in tqdm(index["weight_map"].items(), desc="Quantising", unit="tensor"):
            with safe_open(self.source / shard, framework="numpy") as tensors:
                values = tensors.get_tensor(name).astype(np.float32)
            if name.split(".")[-2] in ROTATED_TENSORS:
                values = self.with_rotary_halves_paired(values)
            precision = gguf.GGMLQuantizationType.Q4_0
            if values.ndim == 1:
                precision = gguf.GGMLQuantizationType.F32
            elif "embed_tokens" in name:
                precision = gguf.GGMLQuantizationType.Q8_0
            gguf_name = renamed[name.removesuffix(".weight")] + ".weight"
            self.out.add_tensor(gguf_name, gguf.quantize(values, precision), raw_dtype=precision)

    def with_rotary_halves_paired(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """Transformers rotates row i of a head with row i + half; llama.cpp, with its neighbour."""
        head, position = np.divmod(np.arange(len(rows)), self.head_size)
        pair, side = np.divmod(position, 2)
        paired: NDArray[np.float32] = rows[
            head * self.head_size + side * self.head_size // 2 + pair
        ]
        return paired


if __name__ == "__main__":
    download = snapshot_download(REPOSITORY, allow_patterns=["*.json", "model-*.safetensors"])
    Converter(Path(download), Path(sys.argv[1])).convert()
