"""Block models of published networks, each called as its authors document. `load` builds one from a checkpoint.

The first functions take a network that is already in memory, and run no code but its `forward`.
"""

from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn

from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.pretrained import loading, require_weights
from assaybook.tube.models import DoubledModel, MaskedModel

Later = Literal["masked", "cut"]
LLADA_MASK, DREAM_MASK = 126336, 151666
GPT2_TOKENIZER = "openai-community/gpt2"
OWN_CODE = {
    "bd3lm": "AutoModelForMaskedLM",
    "mdlm": "AutoModelForMaskedLM",
    "llada": "AutoModel",
    "dream": "AutoModel",
}


class _MaskedLM(MaskedModel):
    """Sends only the masked positions through the output layer, which is a third of DistilBERT's work."""

    def _logits_at(self, ids: Tensor, row: Tensor, column: Tensor) -> Tensor:
        network: Any = self.module
        head = network.get_output_embeddings()
        if head is None:
            return super()._logits_at(ids, row, column)
        with head.register_forward_pre_hook(lambda _, inputs: (inputs[0][row, column],)):
            logits = network(input_ids=ids).logits
        return (
            logits if logits.ndim == 2 else logits[row, column]
        )  # some heads use the weights without a call


def masked_lm(network: Any, tokenizer: Any, *, block_size: int, later: Later = "masked") -> MaskedModel:
    """BERT and its relatives, with the tokenizer's special tokens around each window."""
    if (mask := tokenizer.mask_token_id) is None:
        raise InputError("the tokenizer has no mask token, so this is not a masked language model")
    framed = tokenizer(tokenizer.mask_token)["input_ids"]
    prefix, suffix = framed[: framed.index(mask)], framed[framed.index(mask) + 1 :]
    room = min(tokenizer.model_max_length, _positions(network))
    return _MaskedLM(
        network,
        mask_id=mask,
        block_size=block_size,
        later=later,
        prefix=prefix,
        suffix=suffix,
        context=room - len(prefix) - len(suffix),
        name=_name(network),
    )


def bd3lm(network: Any, *, block_size: int | None = None) -> DoubledModel:
    """BD3-LM: `[noisy; clean]` at twice the model's length, with zero timesteps. The block size is its own."""
    config = _timeless(network)
    if block_size not in (None, config.block_size):
        raise InputError(f"this checkpoint was built for blocks of {config.block_size}, not {block_size}")
    return DoubledModel(
        lambda noisy, clean: _with_zero_time(network, torch.cat([noisy, clean], 1)),
        mask_id=config.vocab_size - 1,
        block_size=config.block_size,
        context=config.model_length,
        fixed_length=True,
        name=_name(network),
        module=network,
    )


def mdlm(network: Any, *, block_size: int, later: Later = "masked") -> MaskedModel:
    """MDLM: fully bidirectional, with zero timesteps; the mask is the last id."""
    config = _timeless(network)
    return MaskedModel(
        lambda ids: _with_zero_time(network, ids),
        mask_id=config.vocab_size - 1,
        block_size=block_size,
        later=later,
        context=config.model_length,
        name=_name(network),
        module=network,
    )


def llada(network: Any, *, block_size: int, later: Later = "masked") -> MaskedModel:
    """LLaDA, with no guidance: token ids in, unshifted logits out."""
    mask = getattr(network.config, "mask_token_id", LLADA_MASK)
    context = getattr(network.config, "max_sequence_length", None)
    return MaskedModel(
        network, mask_id=mask, block_size=block_size, later=later, context=context, name=_name(network)
    )


def dream(network: Any, *, block_size: int, later: Later = "masked") -> MaskedModel:
    """Dream: the output at i − 1 predicts position i, so its start token goes before each window."""
    config = network.config
    return MaskedModel(
        network,
        mask_id=getattr(config, "mask_token_id", DREAM_MASK),
        block_size=block_size,
        later=later,
        shifted=True,
        prefix=[config.bos_token_id],
        name=_name(network),
    )


def causal_lm(network: Any) -> DoubledModel:
    """A left-to-right model such as GPT-2, in one pass a window after its start token: a baseline or surrogate."""
    config = network.config
    if getattr(config, "bos_token_id", None) is None:
        raise InputError("the model has no start token, so it gives its first token no probability")
    return DoubledModel(
        lambda _, clean: network(nn.functional.pad(clean[:, :-1], (1, 0), value=config.bos_token_id)),
        mask_id=config.vocab_size,
        block_size=1,
        context=getattr(config, "max_position_embeddings", None),
        name=_name(network),
        module=network,
    )


def load(
    name: str | Path,
    *,
    block_size: int | None = None,
    later: Later = "masked",
    trust_remote_code: bool = False,
    device: str | None = None,
) -> tuple[MaskedModel | DoubledModel, Any]:
    """The model and tokenizer of a checkpoint on the Hugging Face hub or in a folder.

    BD3-LM, MDLM, LLaDA and Dream come with their own Python code, which runs only if `trust_remote_code` is
    True. BD3-LM and left-to-right models have a block size of their own; the others default to 4.
    A checkpoint that lacks a weight is refused.
    """
    target = choose_device(device)
    with loading(name) as library:
        config, _ = library.PretrainedConfig.get_config_dict(str(name))
        family = str(config.get("model_type", "")).lower()
        if not family:
            raise InputError(f"{str(name)!r} has no config.json that names a model_type")
        if family in OWN_CODE and not trust_remote_code:
            raise InputError(
                f"{str(name)!r} needs its own Python code; read it, then set trust_remote_code to run it"
            )
        # XLM's and XLNet's classes are named like left-to-right ones, but see later tokens.
        causal = config.get("causal", family != "xlnet") and any(
            kind.endswith(("ForCausalLM", "LMHeadModel")) for kind in config.get("architectures") or []
        )
        loader = OWN_CODE.get(family, "AutoModelForCausalLM" if causal else "AutoModelForMaskedLM")
        extra = {"attn_backend": "sdpa"} if family == "bd3lm" else {}
        network, found = getattr(library, loader).from_pretrained(
            str(name), trust_remote_code=trust_remote_code, output_loading_info=True, **extra
        )
        require_weights(name, found["missing_keys"])
        bare = family in ("bd3lm", "mdlm") and not Path(name, "tokenizer_config.json").exists()
        source = GPT2_TOKENIZER if bare else str(name)
        tokenizer = library.AutoTokenizer.from_pretrained(source, trust_remote_code=trust_remote_code)
    network = network.to(target)
    if family == "bd3lm":
        return bd3lm(network, block_size=block_size), tokenizer
    size = 4 if block_size is None else block_size
    if family in OWN_CODE:
        return {"mdlm": mdlm, "llada": llada, "dream": dream}[family](
            network, block_size=size, later=later
        ), tokenizer
    if not causal:
        return masked_lm(network, tokenizer, block_size=size, later=later), tokenizer
    if block_size not in (None, 1):
        raise InputError(f"{str(name)!r} is a left-to-right model, so its block size is 1, not {block_size}")
    return causal_lm(network), tokenizer


def _positions(network: Any) -> int:
    """The longest input. RoBERTa counts its positions from just after the padding id."""
    tables = (part for name, part in network.named_modules() if name.endswith("position_embeddings"))
    padding = getattr(next(tables, None), "padding_idx", None)
    return getattr(network.config, "max_position_embeddings", 512) - (0 if padding is None else padding + 1)


def _timeless(network: Any) -> Any:
    if getattr(network.config, "time_conditioning", False):
        raise InputError(
            "this checkpoint's denoiser depends on the time, which these likelihoods do not cover"
        )
    return network.config


def _with_zero_time(network: Any, ids: Tensor) -> Any:
    return network(input_ids=ids, timesteps=torch.zeros(len(ids), device=ids.device), return_dict=True)


def _name(network: Any) -> str:
    return getattr(network, "name_or_path", "") or type(network).__name__
