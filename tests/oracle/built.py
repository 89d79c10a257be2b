"""Small models of every family, built from configs. Their weights are large, so that a fault anywhere shows."""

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
