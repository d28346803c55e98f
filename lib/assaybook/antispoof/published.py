"""Reading the checkpoints published with AASIST, and any trained with its code at the same sizes."""

import pickle
import re
from pathlib import Path

import torch

from assaybook.antispoof.raw import VARIANTS, RawAasist
from assaybook.base.errors import InputError

# The published tensor names, rewritten to ours from top to bottom.
RENAMES = [
    (r"^module\.", ""),
    (r"^first_bn", "norm"),
    (r"^encoder\.(\d)\.0", r"blocks.\1"),
    (r"\.conv1\.", ".first."),
    (r"\.bn2\.", ".norm."),
    (r"\.conv2\.", ".second."),
    (r"\.conv_downsample\.", ".shortcut."),
    (r"^pos_S", "graph.position"),
    (r"^GAT_layer_S", "graph.spectral.base"),
    (r"^GAT_layer_T", "graph.temporal.base"),
    (r"^pool_S", "graph.spectral_pool"),
    (r"^pool_T", "graph.temporal_pool"),
    (r"^master(\d)", r"path\1.master"),
    (r"^HtrgGAT_layer_ST(\d)1", r"path\1.first"),
    (r"^HtrgGAT_layer_ST(\d)2", r"path\1.second"),
    (r"^pool_hS(\d)", r"path\1.spectral_pool"),
    (r"^pool_hT(\d)", r"path\1.temporal_pool"),
    (r"^path1", "graph.paths.0"),
    (r"^path2", "graph.paths.1"),
    (r"\.proj\.", ".score."),
    (r"\.proj_type1\.", ".temporal."),
    (r"\.proj_type2\.", ".spectral."),
    (r"\.att_proj\.", ".pair."),
    (r"\.att_projM\.", ".master_pair."),
    (r"\.proj_with_att\.", ".update.neighbours."),
    (r"\.proj_without_att\.", ".update.own."),
    (r"\.bn\.", ".update.norm."),
    (r"\.proj_with_attM\.", ".master_neighbours."),
    (r"\.proj_without_attM\.", ".master_own."),
    (r"att_weight$", "vector"),
    (r"att_weight11$", "temporal_vector"),
    (r"att_weight22$", "spectral_vector"),
    (r"att_weight12$", "cross_vector"),
    (r"att_weightM$", "master_vector"),
    (r"^out_layer", "head"),
]


def load_published(path: Path) -> RawAasist:
    """The model in a `.pth` file of AASIST or AASIST-L weights. Only tensors are read; no code in it runs."""
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError:
        raise InputError(f"{path} is damaged, or is not a PyTorch file that holds only tensors") from None
    if not isinstance(stored, dict) or not all(isinstance(value, torch.Tensor) for value in stored.values()):
        raise InputError(f"{path} is not a state dict; save model.state_dict() by itself")
    weights = {}
    for name, tensor in stored.items():
        if ".bn1." not in str(name):  # these normalise an input whose result the published model never uses
            for pattern, replacement in RENAMES:
                name = re.sub(pattern, replacement, str(name))
            weights[name] = tensor.flatten() if name.endswith("vector") else tensor
    shapes = {name: tensor.shape for name, tensor in weights.items()}
    for variant in VARIANTS:
        with torch.random.fork_rng(devices=[]):
            model = RawAasist(variant)
        if shapes == {name: tensor.shape for name, tensor in model.state_dict().items()}:
            model.load_state_dict(weights)
            return model.eval()
    raise InputError(f"{path} holds neither AASIST nor AASIST-L: its tensors have other names or shapes")
