"""Block models of published networks, each called as its authors document. `load` builds one from a checkpoint.

The first functions take a network that is already in memory, and run no code but its `forward`.
"""

from pathlib import Path
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError, unknown
from assaybook.base.pretrained import loading, require_weights
from assaybook.tube.models import DoubledModel, MaskedModel
from assaybook.tube.network import BlockTransformer
from assaybook.tube.text import special_tokens

__all__ = ["bd3lm", "causal_lm", "dream", "llada", "masked_lm", "mdlm"]

Later = Literal["masked", "cut"]
Precision = Literal["float32", "bfloat16", "float16"]
LLADA_MASK, DREAM_MASK = 126336, 151666
GPT2_TOKENIZER = "openai-community/gpt2"
OWN_CODE = {
    "bd3lm": "AutoModelForMaskedLM",
    "mdlm": "AutoModelForMaskedLM",
    "llada": "AutoModel",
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
        # Some heads use the output layer's weights without calling it, and so give every position.
        return logits if logits.ndim == 2 else logits[row, column]


def masked_lm(network: Any, tokenizer: Any, *, block_size: int, later: Later = "masked") -> MaskedModel:
    """The block model of BERT or a relative, with the tokenizer's special tokens around each window.

    Taught in :doc:`/book/manual/tube`.

    Parameters
    ----------
    network
        The loaded network. The work runs on its device.
    tokenizer
        Its Hugging Face tokenizer, which must have a mask token.
    block_size
        Tokens in a block.
    later
        Whether the blocks after the current one are "masked" or "cut" off.

    Returns
    -------
    MaskedModel
        The model, for `tube.exact`, `tube.bounds` and `tube.evaluate`.
    """
    if (mask := tokenizer.mask_token_id) is None:
        raise InputError("the tokenizer has no mask token, so this is not a masked language model")
    prefix, suffix = special_tokens(tokenizer)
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
        tokenizer=tokenizer,
    )


def bd3lm(network: Any, *, block_size: int | None = None) -> DoubledModel:
    """The block model of BD3-LM, which reads `[noisy; clean]` at twice its length, with zero timesteps.

    Taught in :doc:`/book/manual/tube`.

    Parameters
    ----------
    network
        The loaded network. The work runs on its device.
    block_size
        If given, it must be the one that the checkpoint was built for.

    Returns
    -------
    DoubledModel
        The model, for `tube.exact`, `tube.bounds` and `tube.evaluate`.
    """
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
    """The block model of MDLM: fully bidirectional, with zero timesteps, and the last id as the mask.

    Taught in :doc:`/book/manual/tube`.

    Parameters
    ----------
    network
        The loaded network. The work runs on its device.
    block_size
        Tokens in a block.
    later
        Whether the blocks after the current one are "masked" or "cut" off.

    Returns
    -------
    MaskedModel
        The model, for `tube.exact`, `tube.bounds` and `tube.evaluate`.
    """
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
    """The block model of LLaDA, with no guidance: token ids in, unshifted logits out.

    Taught in :doc:`/book/manual/tube`.

    Parameters
    ----------
    network
        The loaded network. The work runs on its device.
    block_size
        Tokens in a block.
    later
        Whether the blocks after the current one are "masked" or "cut" off.

    Returns
    -------
    MaskedModel
        The model, for `tube.exact`, `tube.bounds` and `tube.evaluate`.
    """
    mask = getattr(network.config, "mask_token_id", LLADA_MASK)
    context = getattr(network.config, "max_sequence_length", None)
    return MaskedModel(
        network, mask_id=mask, block_size=block_size, later=later, context=context, name=_name(network)
    )


def dream(network: Any, tokenizer: Any = None, *, block_size: int, later: Later = "masked") -> MaskedModel:
    """The block model of Dream. Its output at i − 1 predicts position i, so a start token goes before each window.

    Taught in :doc:`/book/manual/tube`.

    Parameters
    ----------
    network
        The loaded network. The work runs on its device.
    tokenizer
        It supplies the start token, as in Dream's own evaluation. With None, the configuration's is used.
    block_size
        Tokens in a block.
    later
        Whether the blocks after the current one are "masked" or "cut" off.

    Returns
    -------
    MaskedModel
        The model, for `tube.exact`, `tube.bounds` and `tube.evaluate`.
    """
    config = network.config
    start = getattr(tokenizer, "bos_token_id", None)

    def both_ways(ids: Tensor) -> Any:
        open_mask = torch.zeros(
            len(ids), 1, ids.shape[1], ids.shape[1], dtype=network.dtype, device=ids.device
        )
        return network(ids, attention_mask=open_mask, use_cache=False)

    return MaskedModel(
        both_ways if getattr(config, "model_type", None) == "qwen2" else network,
        mask_id=getattr(config, "mask_token_id", DREAM_MASK),
        block_size=block_size,
        later=later,
        shifted=True,
        prefix=[config.bos_token_id if start is None else start],
        name=_name(network),
        module=network,
        tokenizer=tokenizer,
    )


def causal_lm(network: Any, tokenizer: Any = None) -> DoubledModel:
    """A left-to-right model such as GPT-2, with blocks of 1 and one pass a window: a baseline or a surrogate.

    Taught in :doc:`/book/manual/tube`.

    Parameters
    ----------
    network
        The loaded network. The work runs on its device.
    tokenizer
        Its Hugging Face tokenizer. Each window follows the start token or, if there is none, the end token.

    Returns
    -------
    DoubledModel
        The model, for `tube.exact`, `tube.bounds` and `tube.evaluate`.
    """
    config = network.config
    places = [(config, "bos"), (tokenizer, "bos"), (tokenizer, "eos"), (config, "eos")]
    named = (getattr(owner, f"{kind}_token_id", None) for owner, kind in places)
    if (start := next((token for token in named if token is not None), None)) is None:
        raise InputError("the model has no start or end token, so it gives its first token no probability")
    start = start[0] if isinstance(start, list) else start
    return DoubledModel(
        lambda _, clean: network(nn.functional.pad(clean[:, :-1], (1, 0), value=start)),
        mask_id=config.vocab_size,
        block_size=1,
        context=getattr(config, "max_position_embeddings", None),
        name=_name(network),
        module=network,
        tokenizer=tokenizer,
    )


def load(
    name: str | Path,
    *,
    block_size: int | None = None,
    later: Later = "masked",
    trust_remote_code: bool = False,
    precision: Precision = "float32",
    device: str | torch.device | None = None,
) -> tuple[MaskedModel | DoubledModel | BlockTransformer, Any]:
    """The model and the tokenizer of a checkpoint. One that lacks a weight is refused.

    Taught in :doc:`/notebooks/tube/evaluate`.

    Parameters
    ----------
    name
        A name on the Hugging Face hub, a folder, or a `.safetensors` file from `BlockTransformer.save`.
    block_size
        Tokens in a block. BD3-LM, left-to-right models and a `BlockTransformer` have their own. Others default to 4.
    later
        Whether a bidirectional model gets the blocks after the current one "masked" or "cut" off.
    trust_remote_code
        BD3-LM, MDLM and LLaDA come with their own Python code, which runs only if this is True.
    precision
        The type in which the weights are used, however they were saved. A `BlockTransformer` always uses float32.
    device
        Where the weights go, such as "cpu". None or "auto" is a CUDA GPU if there is one.

    Returns
    -------
    model : BlockModel
        For `exact`, `bounds` and `evaluate`.
    tokenizer
        Its Hugging Face tokenizer; None for a `BlockTransformer`.
    """
    target = choose_device(device)
    if precision not in get_args(Precision):
        raise unknown("precision", precision, get_args(Precision))
    if str(name).endswith(".safetensors"):
        saved = BlockTransformer.load(name, device=target)
        if block_size not in (None, saved.block_size):
            raise InputError(f"{saved.name} was trained for blocks of {saved.block_size}, not {block_size}")
        return saved, None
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
        options = {"torch_dtype": getattr(torch, precision), "output_loading_info": True}
        if family == "dream":
            (network, found), tokenizer = _load_dream(library, str(name), config, options)
        else:
            loader = OWN_CODE.get(family, "AutoModelForCausalLM" if causal else "AutoModelForMaskedLM")
            options |= {"attn_backend": "sdpa"} if family == "bd3lm" else {}
            trust = {"trust_remote_code": trust_remote_code}
            network, found = getattr(library, loader).from_pretrained(str(name), **trust, **options)
            bare = family in ("bd3lm", "mdlm") and not Path(name, "tokenizer_config.json").exists()
            tokenizer = library.AutoTokenizer.from_pretrained(GPT2_TOKENIZER if bare else str(name), **trust)
        require_weights(name, found["missing_keys"])
    network, size = network.to(target), 4 if block_size is None else block_size
    if family in OWN_CODE:
        bidirectional = mdlm if family == "mdlm" else llada
        model = (
            bd3lm(network, block_size=block_size)
            if family == "bd3lm"
            else bidirectional(network, block_size=size, later=later)
        )
        model.tokenizer = tokenizer
        return model, tokenizer
    if family == "dream" or not causal:
        adapter = dream if family == "dream" else masked_lm
        return adapter(network, tokenizer, block_size=size, later=later), tokenizer
    if block_size not in (None, 1):
        raise InputError(f"{str(name)!r} is a left-to-right model, so its block size is 1, not {block_size}")
    return causal_lm(network, tokenizer), tokenizer


def _load_dream(library: Any, name: str, config: dict[str, Any], options: dict[str, Any]) -> tuple[Any, Any]:
    """Dream is Qwen2 without its causal mask. transformers' own classes serve, where Dream's code needs version 4."""
    own = {
        key: value for key, value in config.items() if key not in ("model_type", "architectures", "auto_map")
    }
    qwen = library.Qwen2Config(**own)
    settings = library.models.auto.tokenization_auto.get_tokenizer_config(name)
    if settings.get("tokenizer_class") == "DreamTokenizer":
        tokenizer = library.Qwen2Tokenizer.from_pretrained(name)
    else:
        tokenizer = library.AutoTokenizer.from_pretrained(name, config=qwen, trust_remote_code=False)
    return library.Qwen2ForCausalLM.from_pretrained(name, config=qwen, **options), tokenizer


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
