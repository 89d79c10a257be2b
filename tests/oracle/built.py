"""Small models of every family, built from configs. Their weights are large, so that a fault anywhere shows."""

import json
from pathlib import Path
from typing import Any

import tokenizers
import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMultipleChoice,
    AutoTokenizer,
    PreTrainedTokenizerFast,
)

from checks import SMALL_BERT

SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 3, "num_attention_heads": 4}
BERT_TOKENS = {"pad_token_id": 0, "bos_token_id": 101, "eos_token_id": 102, "cls_token_id": 101, "sep_token_id": 102}
ENCODERS = {
    "electra": {"embedding_size": 16},
    "xlm-roberta": {"pad_token_id": 0},
    "modernbert": {"local_attention": 16, "classifier_pooling": "mean", **BERT_TOKENS},
    "modernbert with biases": {"local_attention": 8, "norm_bias": True, "mlp_bias": True, "attention_bias": True}
    | {"classifier_bias": True, "global_attn_every_n_layers": 2, **BERT_TOKENS},
}
STRETCHED = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "original_max_position_embeddings": 64}
LANGUAGE_MODELS = {
    "llama": {"num_key_value_heads": 2, "tie_word_embeddings": True},
    "llama with stretched positions": {"rope_parameters": STRETCHED | {"low_freq_factor": 1.0, "high_freq_factor": 4.0}}
    | {"attention_bias": True, "mlp_bias": True},
    "qwen2": {"num_key_value_heads": 1, "use_sliding_window": True, "sliding_window": 20, "max_window_layers": 1},
    "qwen3": {"num_key_value_heads": 2, "head_dim": 16},
}
# Each one's template and its special tokens, which start with those that open and close a text.
CHAT_STYLES = {
    "llama3": ("llama3", ["<|begin_of_text|>", "<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"]),
    "qwen": ("qwen", ["<|endoftext|>", "<|im_end|>", "<|im_start|>"]),
    "tinyllama": ("tinyllama", ["<s>", "</s>", "<unk>"]),
    "sentencepiece": ("tinyllama", ["<s>", "</s>", "<unk>"]),
    "stripping": ("tinyllama", ["<s>", "</s>", "<unk>", "<|user|>"]),
}


def randomized(model: Any) -> Any:
    for name, weight in model.named_parameters():
        is_scale = weight.ndim == 1 and "norm" in name.lower() and name.endswith("weight")
        torch.nn.init.normal_(weight, mean=float(is_scale), std=0.2)
    return model.eval()


def encoder(family: str, folder: Path) -> Any:
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(SMALL_BERT)
    config = AutoConfig.for_model(family.split()[0], vocab_size=len(tokenizer), **SIZES, **ENCODERS[family])
    model = randomized(AutoModelForMultipleChoice.from_config(config))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


def language_model(family: str, folder: Path) -> Any:
    """As in the published ones, a Llama's tokenizer opens a text, and the word table has spare rows."""
    torch.manual_seed(0)
    pieces = tokenizers.ByteLevelBPETokenizer()
    pieces.train_from_iterator(
        [__doc__, "Question: What did the Answer: A. B."] * 2, 300, special_tokens=["<s>", "</s>"]
    )
    if family.startswith("llama"):
        opening = {"single": "<s> $A", "pair": "<s> $A <s> $B", "special_tokens": [("<s>", 0)]}
        pieces.post_processor = tokenizers.processors.TemplateProcessing(**opening)
    plain = tokenizers.Tokenizer.from_str(pieces.to_str())
    PreTrainedTokenizerFast(tokenizer_object=plain, bos_token="<s>", eos_token="</s>").save_pretrained(folder)
    settings = {"vocab_size": 320, "max_position_embeddings": 8192, **SIZES, **LANGUAGE_MODELS[family]}
    model = randomized(AutoModelForCausalLM.from_config(AutoConfig.for_model(family.split()[0], **settings)))
    model.save_pretrained(folder)
    return model


def chat_model(style: str, folder: Path) -> Path:
    """Only the oldest style has its template in `tokenizer_config.json`, and its `▁` from a normalizer."""
    language_model("llama", folder)
    name, specials = CHAT_STYLES[style]
    template = (Path(__file__).parent / "chat_templates" / f"{name}.jinja").read_text()
    config = {"bos_token": specials[0], "eos_token": specials[1], "tokenizer_class": "PreTrainedTokenizerFast"}
    if name == "tinyllama":
        words = [*specials, *(f"<0x{byte:02X}>" for byte in range(256)), *"▁AWhaton", "▁A", "▁W", "at"]
        merges = [("▁", "A"), ("▁", "W"), ("a", "t")]
        model = tokenizers.models.BPE({word: at for at, word in enumerate(words)}, merges, byte_fallback=True)
        pieces = tokenizers.Tokenizer(model)
        strips = style == "stripping"
        pieces.add_special_tokens(
            [tokenizers.AddedToken(token, lstrip=strips, rstrip=strips, normalized=False) for token in specials]
        )
        if style == "tinyllama":
            steps = [tokenizers.normalizers.Prepend("▁"), tokenizers.normalizers.Replace(" ", "▁")]
            pieces.normalizer = tokenizers.normalizers.Sequence(steps)
            config |= {"tokenizer_class": "LlamaTokenizer", "legacy": False, "chat_template": template}
        else:
            pieces.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    else:
        pieces = tokenizers.ByteLevelBPETokenizer()
        # As in Llama 3 and Qwen, line breaks stay together.
        split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(r"\s*\n+| ?\w+|\S|\s+"), "isolated")
        as_bytes = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        pieces.pre_tokenizer = tokenizers.pre_tokenizers.Sequence([split, as_bytes])
        pieces.train_from_iterator([__doc__, "Answer:\n\n A. B.\n\n"] * 2, 300, special_tokens=specials)
    if style != "qwen":
        first = specials[0]
        opening = {"single": f"{first} $A", "pair": f"{first} $A {first} $B", "special_tokens": [(first, 0)]}
        pieces.post_processor = tokenizers.processors.TemplateProcessing(**opening)
    pieces.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    if "chat_template" not in config:
        (folder / "chat_template.jinja").write_text(template)
    return folder
