"""The book's small transformer: one architecture for every block size, with block size 1 the ARM.

Attention is block-causal: a position sees its own block and the blocks before it. The same weights run
three ways, which give the same logits: on one stream (`forward`), on a noisy and a clean copy side by side
(`doubled`, for training), and against stored keys and values of the clean text (`score`).
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn import functional

from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.files import replacing
from assaybook.base.seeds import derive_seed

FORMAT = "assaybook-block-transformer-1"
REACH = 3  # a position's input also embeds this many tokens on each side
ROTARY_BASE = 100.0
ROW_TOKENS = 32  # passes share a row of this length, because attention is slow on very short rows
CHUNK_TOKENS = {"cpu": 2**11, "other": 2**18}


@dataclass(frozen=True)
class Shape:
    """The sizes of a `BlockTransformer`. The defaults are those of the book's letter models.

    Taught in :doc:`/notebooks/tube/likelihood_gap`.

    Attributes
    ----------
    block_size
        Tokens in a block, which must divide `context`. With 1 the model is a left-to-right one.
    symbols
        The number of different tokens. Their ids are 0 to `symbols` − 1, and the mask's is `symbols`.
    context
        The longest sequence, in tokens.
    layers
        Transformer layers.
    width
        Features of each position.
    heads
        Attention heads in each layer.
    """

    block_size: int
    symbols: int = 27
    context: int = 64
    layers: int = 3
    width: int = 64
    heads: int = 4


class Layer(nn.Module):
    """A pre-norm attention and MLP layer, in three steps so that a cache can run each on what it needs."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.up = nn.Linear(width, 4 * width, bias=False)
        self.down = nn.Linear(4 * width, width, bias=False)

    def project(self, x: Tensor, phase: Tensor) -> Tensor:
        """Rotated queries and keys, and values: (3, rows, heads, positions, head width)."""
        qkv = self.qkv(_norm(x)).unflatten(-1, (3, self.heads, -1, 2))
        turned = torch.view_as_real(torch.view_as_complex(qkv.float()) * phase)
        return turned.to(qkv.dtype).flatten(-2).permute(2, 0, 3, 1, 4)

    @staticmethod
    def attend(query: Tensor, key: Tensor, value: Tensor, sees: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(query, key, value, sees).transpose(1, 2).flatten(2)

    def update(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self.out(attended)
        return x + self.down(self.up(_norm(x)).relu_())


class BlockTransformer(nn.Module):
    """A small transformer that is a `BlockModel`, and computes the blocks before the current one only once.

    Like any torch module it is made on the CPU, and moved with `to`.
    Taught in :doc:`/notebooks/tube/likelihood_gap`.

    Parameters
    ----------
    shape
        Its sizes.
    name
        What reports call it.
    seed
        Fixes the initial weights.
    """

    phase: Tensor
    offsets: Tensor
    vocabulary: int | None
    context: int | None

    def __init__(self, shape: Shape, *, name: str = "block transformer", seed: int = 0) -> None:
        super().__init__()
        if shape.context % shape.block_size:
            raise InputError(
                f"the block size must divide the context of {shape.context}, and {shape.block_size} does not"
            )
        self.shape, self.name = shape, name
        self.block_size, self.mask_id, self.context = shape.block_size, shape.symbols, shape.context
        self.vocabulary = shape.symbols
        alphabet = shape.symbols + 2  # with the mask, and a symbol for "before the text"
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(seed, "initial weights"))
            self.embedding = nn.Parameter(0.2 * torch.randn((2 * REACH + 1) * alphabet, shape.width))
            self.layers = nn.ModuleList(Layer(shape.width, shape.heads) for _ in range(shape.layers))
            self.head = nn.Linear(shape.width, shape.symbols)
        pairs = shape.width // shape.heads // 2
        angle = torch.outer(torch.arange(shape.context), ROTARY_BASE ** (-torch.arange(pairs) / pairs))
        angle = torch.stack([angle, angle, 0 * angle], 1)[:, :, None]  # values are not rotated
        self.register_buffer("phase", torch.polar(torch.ones_like(angle), angle), persistent=False)
        self.register_buffer("offsets", alphabet * torch.arange(2 * REACH + 1), persistent=False)

    @property
    def scores_at_once(self) -> int:
        """About how many scores one call of `score` should ask for, on the device of the weights."""
        if self.block_size == 1:
            return CHUNK_TOKENS["cpu"] if self.embedding.is_cpu else 2**16
        return 2**17 if self.embedding.is_cpu else 2**23

    def forward(self, ids: Tensor) -> Tensor:
        """Predict every position from its own block and the blocks before it, as they stand in `ids`.

        Parameters
        ----------
        ids
            Token and mask ids, (batch, length), in whole blocks.

        Returns
        -------
        torch.Tensor
            Logits, (batch, length, symbols).
        """
        block = torch.arange(ids.shape[1], device=ids.device) // self.block_size
        x = self._embed_stream(ids, ids)
        return self.head(_norm(self._run(x, self.phase[: len(block)], block[:, None] >= block)))

    def doubled(self, noisy: Tensor, clean: Tensor) -> Tensor:
        """Predict every block of `noisy` at once, each given the earlier blocks of `clean`.

        Parameters
        ----------
        noisy
            Ids with some positions masked, (batch, length), in whole blocks.
        clean
            The same ids with none masked.

        Returns
        -------
        torch.Tensor
            Logits, (batch, length, symbols).
        """
        length = noisy.shape[1]
        block = torch.arange(length, device=noisy.device) // self.block_size
        same, earlier = block[:, None] == block, block[:, None] > block
        sees = torch.cat([torch.cat([same, earlier], 1), torch.cat([same & ~same, same | earlier], 1)])
        x = self._embed_stream(torch.cat([noisy, clean]), clean.repeat(2, 1))
        x = self._run(torch.cat(x.chunk(2), 1), self.phase[:length].repeat(2, 1, 1, 1), sees)
        return self.head(_norm(x[:, :length]))

    @torch.inference_mode()
    def score(self, tokens: Tensor, revealed: Tensor, first: int = 0) -> Tensor:
        """Score the masked positions of some blocks. `exact` and `bounds` call this.

        Parameters
        ----------
        tokens
            The true ids, (sequences, length).
        revealed
            Which positions each pass shows, (sequences, blocks, passes, block size). It is True past the text's end.
        first
            The number of the block with which `revealed` begins.

        Returns
        -------
        torch.Tensor
            On the CPU, in the shape of `revealed`: the log-probability of the true token at each masked position, and
            zero at each revealed one.
        """
        device, size = self.embedding.device, self.block_size
        tokens = functional.pad(tokens, (0, -tokens.shape[1] % size), value=self.mask_id).to(device)
        revealed = revealed.to(device)
        # An ARM has one pass a block, and gains nothing from a cache.
        if size == 1 and revealed.shape[2] == 1:
            logits = self.doubled(torch.full_like(tokens, self.mask_id), tokens)
            each = logits.log_softmax(-1).gather(-1, tokens[..., None])[:, first : first + revealed.shape[1]]
            return each[..., None].masked_fill(revealed, 0).cpu()
        cache: list[Tensor] = []
        block = torch.arange(tokens.shape[1], device=device) // size
        self._run(
            self._embed_stream(tokens, tokens), self.phase[: len(block)], block[:, None] >= block, cache
        )
        before = self._before(tokens)
        scores = torch.zeros(revealed.shape, device=device)
        chunk = max(1, CHUNK_TOKENS.get(device.type, CHUNK_TOKENS["other"]) // size)
        for index in range(revealed.shape[1]):
            start = (first + index) * size
            passes = revealed.shape[2]
            for low in range(0, len(tokens), step := max(1, chunk // passes)):
                rows = slice(low, low + step)
                prefix = [stored[:, rows, :, :start] for stored in cache]
                for some in (slice(at, at + chunk) for at in range(0, passes, chunk)):
                    scores[rows, index, some] = self._score_block(
                        tokens[rows, start : start + size],
                        revealed[rows, index, some],
                        before[rows, first + index],
                        prefix,
                    )
        return scores.cpu()

    def _score_block(self, truth: Tensor, revealed: Tensor, before: Tensor, prefix: list[Tensor]) -> Tensor:
        """Scores (sequences, passes, block size) of one block, given each layer's keys and values before it."""
        count, passes, size = revealed.shape
        start, share = prefix[0].shape[3], min(passes, max(1, ROW_TOKENS // size))
        revealed = functional.pad(revealed, (0, 0, 0, -passes % share), value=True)
        truth = truth[:, None].expand_as(revealed)
        ids = truth.where(revealed, self.mask_id)
        x = self._embed(before[:, None].expand(-1, ids.shape[1], -1), ids).view(
            -1, share * size, self.shape.width
        )
        owner = torch.arange(share * size, device=x.device) // size
        sees = functional.pad(owner[:, None] == owner, (start, 0), value=True)
        phase = self.phase[start : start + size].repeat(share, 1, 1, 1)
        masked = (~revealed).flatten().nonzero().squeeze(1)
        for layer, stored in zip(self.layers, prefix, strict=True):
            assert isinstance(layer, Layer)
            qkv = layer.project(x, phase)
            own = qkv[1:].unflatten(1, (count, -1))
            both = torch.cat([stored[:, :, None].expand(-1, -1, own.shape[2], -1, -1, -1), own], 4).flatten(
                1, 2
            )
            attended = layer.attend(qkv[0], both[0], both[1], sees)
            if layer is self.layers[-1]:
                x, attended = (part.flatten(0, 1).index_select(0, masked) for part in (x, attended))
            x = layer.update(x, attended)
        scores = x.new_zeros(revealed.numel())
        scores[masked] = -functional.cross_entropy(
            self.head(_norm(x)), truth.flatten()[masked], reduction="none"
        )
        return scores.view(revealed.shape)[:, :passes]

    def _run(self, x: Tensor, phase: Tensor, sees: Tensor, cache: list[Tensor] | None = None) -> Tensor:
        for layer in self.layers:
            assert isinstance(layer, Layer)
            qkv = layer.project(x, phase)
            if cache is not None:
                cache.append(qkv[1:])
            query, key, value = qkv.unbind()
            x = layer.update(x, layer.attend(query, key, value, sees))
        return x

    def _before(self, clean: Tensor) -> Tensor:
        """The `REACH` tokens before each block."""
        padded = functional.pad(clean, (REACH, 0), value=self.mask_id + 1)
        return padded[:, :-1].unfold(1, REACH, self.block_size)

    def _embed_stream(self, ids: Tensor, clean: Tensor) -> Tensor:
        return self._embed(self._before(clean), ids.unflatten(1, (-1, self.block_size))).flatten(1, 2)

    def _embed(self, before: Tensor, block: Tensor) -> Tensor:
        """The sum of each position's neighbours' embeddings, with masks beyond the block's right edge."""
        row = functional.pad(torch.cat([before, block], -1), (0, REACH), value=self.mask_id)
        index = row.unfold(-1, 2 * REACH + 1, 1) + self.offsets
        if torch.is_grad_enabled():  # as a product, the gradient needs no sort and no atomic adds
            chosen = self.embedding.new_zeros(*block.shape, len(self.embedding)).scatter_(-1, index, 1.0)
            return (chosen @ self.embedding).float()
        summed = functional.embedding_bag(index.flatten(0, -2), self.embedding, mode="sum")
        return summed.view(*block.shape, -1)

    def save(self, path: Path | str) -> None:
        """Write the shape and the weights, in half precision, as one safetensors file.

        Parameters
        ----------
        path
            The file, which is replaced whole or not at all. `tube.load` knows it by the suffix `.safetensors`.
        """
        weights = {name: value.detach().cpu().half() for name, value in self.state_dict().items()}
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(save(weights, {FORMAT: json.dumps(asdict(self.shape))}))

    @classmethod
    def load(cls, path: Path | str, *, device: str | torch.device | None = None) -> BlockTransformer:
        """Read a file written by `save`. A missing, extra or misshapen weight is an error.

        Parameters
        ----------
        path
            The file.
        device
            Where the weights go, such as "cpu". None or "auto" is a CUDA GPU if there is one.

        Returns
        -------
        BlockTransformer
            The model, named after the file.
        """
        target = choose_device(device)
        try:
            with safe_open(path, framework="pt") as file:
                if FORMAT not in (file.metadata() or {}):
                    raise InputError(
                        f"{path} is not in the format {FORMAT}; for a Hugging Face model, name its folder"
                    )
                model = cls(Shape(**json.loads(file.metadata()[FORMAT])), name=Path(path).stem)
                model.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        except (OSError, SafetensorError, RuntimeError) as error:
            raise InputError(f"cannot load {path}: {' '.join(str(error).split())}") from None
        return model.to(target).eval()


def _norm(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])
