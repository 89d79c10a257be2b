"""A real OpenAI-compatible server: llama.cpp on loopback, with a SmolLM2 checkpoint that is written as GGUF here."""

import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

START_SECONDS = 120


def write_gguf(name: str, path: Path) -> None:
    """In f32. conda-forge's llama.cpp comes without its converter."""
    folder = Path(snapshot_download(name, allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for key, weight in load_file(folder / "model.safetensors").items():
        # llama.cpp rotates neighbouring dimensions, where Transformers pairs the halves of a head.
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            weight = weight.reshape(-1, 2, head_size // 2, weight.shape[1]).transpose(1, 2).reshape(weight.shape)
        writer.add_tensor(f"{names.get_name(key.removesuffix('.weight'))}.weight", weight.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def is_ready(origin: str) -> bool:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        without_proxy.open(f"{origin}/health", timeout=5).close()
    except OSError:
        return False
    return True


@contextmanager
def serving(program: str, model: Path, alias: str, context: int) -> Iterator[str]:
    """Gives the server's base URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--alias {alias} --jinja --offline --host 127.0.0.1 --port {port} --ctx-size {context} --parallel 1 -t 1"
    origin = f"http://127.0.0.1:{port}"
    log = model.with_suffix(".log")
    with log.open("w") as output:
        server = subprocess.Popen([program, "--model", model, *flags.split()], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready(origin):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"llama-server did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield f"{origin}/v1"
    finally:
        server.kill()
        server.wait()
