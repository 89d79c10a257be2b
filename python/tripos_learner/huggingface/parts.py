"""Finds the layers, embeddings and head of a model of any family, to freeze or adapt them."""

from typing import Any

import torch

from ..protocol import Refusal


def layers_of(model: Any, key: str) -> torch.nn.ModuleList:
    """`key` is the setting that needs them."""
    lists = (module for module in model.base_model.modules() if isinstance(module, torch.nn.ModuleList))
    found = next((layers for layers in lists if len(layers) == model.config.num_hidden_layers), None)
    if found is None:
        message = f"`{key}` needs separate layers, and a model of the family `{model.config.model_type}` shows none"
        raise Refusal(message, "remove it", key)
    return found


def freeze(model: Any, layers: int, embeddings: bool) -> None:
    if layers:
        found = layers_of(model, "model.freeze_layers")
        if layers > len(found):
            message = f"cannot freeze {layers} layers: the model has {len(found)}"
            raise Refusal(message, f"choose from 0 to {len(found)}", "model.freeze_layers")
        found[:layers].requires_grad_(False)
    if embeddings:
        for weight in embeddings_of(model):
            weight.requires_grad_(False)


def embeddings_of(model: Any) -> list[torch.Tensor]:
    named = [weight for name, weight in model.base_model.named_parameters() if "embedding" in name]
    return [*model.get_input_embeddings().parameters(), *named]


def shares_of_rate(model: Any, decay: float) -> dict[int, float]:
    """By a weight's `id`. Those above the layers have none, and learn at the full rate."""
    if decay == 1:
        return {}
    levels = [embeddings_of(model), *(layer.parameters() for layer in layers_of(model, "train.layer_decay"))]
    return {id(weight): decay**depth for depth, level in enumerate(reversed(levels), 1) for weight in level}


def with_lora(model: Any, adapter: dict[str, Any]) -> Any:
    """Adapts every linear map of the layers. The head and the pooler train in full."""
    import peft

    head = [module for module in model.children() if module is not model.base_model]
    pooler = [module for name, module in model.base_model.named_children() if name.startswith("pooler")]
    named = list(model.named_modules())
    in_layers = [(name, module) for name, module in named if any(part.isdigit() for part in name.split("."))]
    config = peft.LoraConfig(
        r=adapter["rank"],
        lora_alpha=adapter["alpha"],
        lora_dropout=adapter["dropout"],
        target_modules=[name for name, module in in_layers if isinstance(module, torch.nn.Linear)],
        modules_to_save=[name for name, module in named if module in head + pooler and list(module.parameters())],
    )
    return peft.get_peft_model(model, config)
