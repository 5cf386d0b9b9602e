"""Public weights, from the Hugging Face Hub or from a folder, under MMDetection's names."""

import re
from pathlib import Path

import torch
from mmengine.registry import WEIGHT_INITIALIZERS
from torch import Tensor, nn

from darkped_core.errors import DarkpedError
from darkped_core.model_file import load_weights

_FILE = 'model.safetensors'
_DETR_BACKBONE = 'model.backbone.conv_encoder.model.'
_DETR_PERSON = 1
_DETR_NAMES = {
    re.escape(_DETR_BACKBONE): 'backbone.',
    r'^model\.input_projection': 'neck.convs.0.conv',
    r'^model\.query_position_embeddings': 'query_embedding',
    r'^model\.decoder\.layernorm': 'decoder.post_norm',
    r'^model\.': '',
    r'self_attn_layer_norm': 'norms.0',
    r'encoder_attn_layer_norm': 'norms.1',
    r'^(encoder.*)final_layer_norm': r'\1norms.1',
    r'final_layer_norm': 'norms.2',
    r'self_attn\.': 'self_attn.attn.',
    r'encoder_attn\.': 'cross_attn.attn.',
    r'\.fc1': '.ffn.layers.0.0',
    r'\.fc2': '.ffn.layers.1',
    r'^class_labels_classifier': 'bbox_head.fc_cls',
    r'^bbox_predictor\.layers\.0': 'bbox_head.reg_ffn.layers.0.0',
    r'^bbox_predictor\.layers\.1': 'bbox_head.reg_ffn.layers.1',
    r'^bbox_predictor\.layers\.2': 'bbox_head.fc_reg',
}


def read_public(name: str) -> dict[str, Tensor]:
    """Read a model's weights from the Hub, or from a folder with its ``model.safetensors``."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from safetensors.torch import load_file

    try:
        if Path(name).expanduser().exists():
            return load_file(Path(name).expanduser() / _FILE)
        cached = try_to_load_from_cache(name, _FILE)
        return load_file(cached if isinstance(cached, str) else hf_hub_download(name, _FILE))
    except Exception as error:  # the Hub's client, its transport and safetensors have their own
        raise DarkpedError(
            f'The weights {name} cannot be had: {str(error).strip().splitlines()[0]}',
            f'Without a connection, put its {_FILE} into a folder named {name} in this one.',
        ) from error


def detr_weights(public: dict[str, Tensor]) -> dict[str, Tensor]:
    """Rename Transformers' DETR to MMDetection's, with people as class 0."""
    weights = {}
    for name, value in public.items():
        for pattern, replacement in _DETR_NAMES.items():
            name = re.sub(pattern, replacement, name)
        weights[name] = value
    for name in [name for name in weights if '.q_proj.' in name]:
        parts = [weights.pop(name.replace('q_proj', f'{kind}_proj')) for kind in 'qkv']
        weights[name.replace('q_proj.', 'in_proj_')] = torch.cat(parts)
    for name in ('bbox_head.fc_cls.weight', 'bbox_head.fc_cls.bias'):
        order = [_DETR_PERSON, *(k for k in range(len(weights[name])) if k != _DETR_PERSON)]
        weights[name] = weights[name][order]
    return weights


def load_public(module: nn.Module, name: str) -> None:
    """Fill a ResNet from timm's or from DETR's backbone, or a whole DETR from Transformers'."""
    weights, own = read_public(name), module.state_dict()
    if f'{_DETR_BACKBONE}conv1.weight' in weights:
        weights = detr_weights(weights)
        if not hasattr(module, 'backbone'):
            weights = {key.removeprefix('backbone.'): value for key, value in weights.items()}
    tracked = {k: v for k, v in own.items() if k.endswith(('num_batches_tracked', 'peaks'))}
    load_weights(module, tracked | {k: v for k, v in weights.items() if k in own}, name)


@WEIGHT_INITIALIZERS.register_module(name='PublicWeights')
class PublicWeights:
    """An ``init_cfg`` that calls ``load_public`` with ``name``."""

    def __init__(self, name: str, domain: str | None = None) -> None:
        self.name = name

    def __call__(self, module: nn.Module) -> None:
        load_public(module, self.name)
