"""The branch against its formulas, and the promises it makes to a host."""

import subprocess
import sys
from functools import partial

import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

from assaybook.base.errors import InputError
from assaybook.dissonance import Branch, GatedAdapter, SpectrumEncoder, attach, load
from assaybook.dissonance.adapter import Concatenation

SMALL = {"bands": 12, "channels": (3, 4), "time_strides": (2, 2), "width": 6, "gate_width": 5}
VARIANTS = [{}, {"order": "shuffled"}, {"order": "global"}, {"order": "global", "fusion": "concatenation"}]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def bits(tensor):
    return tensor.detach().contiguous().view(torch.uint8).tolist()


def mlp():
    return nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.5), nn.ReLU(), nn.Linear(8, 2))


def opened(host, after="0", **options):
    branch = attach(host, after, **SMALL, **options)
    for weight in branch.parameters():
        nn.init.normal_(weight, std=0.5)
    return branch


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(4, 8, batch_first=True)

    def forward(self, x):
        states, last = self.gru(x)
        return states + last[0, :, None]


HOSTS = {
    "mlp": (mlp, "0", None, (3, 4)),
    "tokens": (lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), "self_attn", None, (3, 5, 4)),
    "tuple": (Recurrent, "gru", 8, (3, 5, 4)),
}


@pytest.mark.parametrize("options", VARIANTS)
@pytest.mark.parametrize("name", HOSTS)
def test_a_host_is_bit_identical_before_training_and_after_removal(name, options):
    make, after, width, shape = HOSTS[name]
    host, x, maps = make(), torch.randn(shape), torch.rand(3, 24, 9)

    def output():  # in training mode, so the host's dropout must not notice the branch either
        torch.manual_seed(1)
        return host(x)

    before, keys, stream = bits(output()), list(host.state_dict()), torch.get_rng_state()
    branch = attach(host, after, host_width=width, **SMALL, **options)
    assert torch.equal(torch.get_rng_state(), stream)
    with branch.given(maps):
        first = output()
    assert bits(first) == before
    first.exp().sum().backward()
    torch.optim.SGD(branch.parameters(), lr=1).step()
    with branch.given(maps):
        assert bits(output()) != before
    assert list(host.state_dict()) == keys
    branch.remove()
    assert bits(output()) == before


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_even_a_negative_zero_keeps_its_sign(dtype):
    host, x = nn.Sequential(nn.Identity()), torch.tensor([[-0.0, 0.0, 1.5]], dtype=dtype)
    with attach(host, "0", host_width=3, **SMALL).given(torch.rand(1, 12, 4)):
        assert bits(host(x)) == bits(x)


def test_the_adapter_is_the_papers_formula():
    adapter, hidden, tokens = GatedAdapter(8, width=6), torch.randn(2, 3, 8), torch.randn(2, 5, 6)
    assert adapter.gating[-1].bias.item() == -3
    nn.init.normal_(adapter.output.weight)
    mask = torch.tensor([[1, 1, 1, 1, 1], [1, 0, 1, 0, 0]]).bool()
    context = functional.scaled_dot_product_attention(
        adapter.query(hidden), adapter.key(tokens), adapter.value(tokens), mask[:, None]
    )
    expected = hidden + adapter.gating(torch.cat([hidden, context], -1)).sigmoid() * adapter.output(context)
    torch.testing.assert_close(adapter(hidden, tokens, mask), expected)


def test_early_fusion_is_a_linear_layer_on_the_concatenation():
    fusion, layer, x, tokens = (
        Concatenation(8, width=6),
        nn.Linear(4, 8),
        torch.randn(2, 4),
        torch.randn(2, 5, 6),
    )
    nn.init.normal_(fusion.output.weight)
    wide = torch.cat([layer.weight, fusion.output.weight], 1)
    expected = functional.linear(torch.cat([x, tokens.mean(1)], 1), wide, layer.bias)
    torch.testing.assert_close(fusion(layer(x), tokens, torch.ones(2, 5, dtype=bool)), expected)


def test_the_default_encoder_has_the_papers_sizes():
    encoder = SpectrumEncoder()
    assert sum(weight.numel() for weight in encoder.convolutions.parameters()) == 92_672
    tokens, mask = encoder(torch.rand(1, 576, 41))
    assert (tokens.shape, mask.shape) == ((1, 6, 128), (1, 6))


@pytest.mark.parametrize("options", VARIANTS)
def test_padding_on_either_side_changes_nothing_whatever_it_holds(options):
    host = mlp().eval()
    branch, x = opened(host, **options), torch.randn(1, 4)
    for length in range(1, 14):
        maps, left, right = torch.rand(1, 24, length), *torch.randint(9, (2,)).tolist()
        with branch.given(maps):
            alone = host(x)
        padded = functional.pad(maps, (left, right), value=torch.nan)
        batch = torch.cat([torch.rand_like(padded), padded])
        with branch.given(batch, ~batch[:, 0].isnan()):
            torch.testing.assert_close(host(x.expand(2, 4))[1:], alone)


@pytest.mark.parametrize("options", VARIANTS)
def test_a_fully_masked_item_keeps_its_state_and_gives_finite_gradients(options):
    host, x = nn.Sequential(nn.Linear(4, 8)), torch.randn(2, 4)
    plain, branch, maps = host(x), opened(host, **options), torch.rand(2, 12, 6)
    maps[1] = torch.nan
    with branch.given(maps, ~maps[:, 0].isnan()):
        output = host(x)
    output.sum().backward()
    assert bits(output[1]) == bits(plain[1])
    assert bits(output[0]) != bits(plain[0])
    assert all(weight.grad.isfinite().all() for weight in [*branch.parameters(), *host.parameters()])


def test_only_the_ordered_encoder_knows_which_half_came_first():
    sound = torch.rand(1, 12, 3) * 5
    early, late = functional.pad(sound, (8, 21)), functional.pad(sound, (20, 9))

    def gap(order):
        encoder = SpectrumEncoder(
            bands=12, channels=(3, 4), time_strides=(2, 2), width=6, dropout=0, order=order
        )
        first, second = (encoder(maps.expand(2000, -1, -1))[0].mean(0) for maps in (early, late))
        return (first - second).abs().max()

    assert gap("global") < 1e-5
    assert gap("shuffled") < gap("ordered") / 5


def test_a_branch_depends_on_its_seed_alone_and_loads_from_its_own_checkpoint():
    first, again, other = (Branch(8, seed=seed, **SMALL).state_dict() for seed in (1, 1, 2))
    torch.testing.assert_close(first, again, rtol=0, atol=0)
    assert not torch.equal(first["adapter.query.weight"], other["adapter.query.weight"])
    host, x, maps = mlp().eval(), torch.randn(3, 4), torch.rand(3, 12, 5)
    with (branch := opened(host)).given(maps):
        expected = host(x)
    branch.remove()
    (loaded := attach(host, "0", **SMALL)).load_state_dict(branch.state_dict())
    with loaded.given(maps.numpy()):
        assert bits(host(x)) == bits(expected)


@pytest.mark.parametrize(
    ("maps", "mask", "message"),
    [
        (torch.rand(3, 13, 5), None, "multiple of 12"),
        (torch.rand(2, 12, 5), None, "3 items, and maps 2"),
        (torch.rand(3, 12, 5), torch.ones(3, 4), r"shape \(3, 5\)"),
        (torch.rand(3, 12, 5), torch.full((3, 5), -torch.inf), "True or 1"),
        (torch.full((3, 12, 5), torch.nan), None, "NaN"),
    ],
)
def test_bad_maps_are_named(maps, mask, message):
    host = mlp()
    with attach(host, "0", **SMALL).given(maps, mask), pytest.raises(InputError, match=message):
        host(torch.rand(3, 4))


def test_mistakes_in_attaching_are_named():
    host = nn.ModuleDict({"projection": mlp(), "blocks": nn.ModuleList([nn.ReLU()])})
    for after, message in [
        ("projecton", "'projection'"),
        ("blocks", "never called"),
        ("blocks.0", "host_width"),
    ]:
        with pytest.raises(InputError, match=message):
            attach(host, after)
    branch = attach(host, "projection", host_width=3, **SMALL)
    with pytest.raises(InputError, match=r"branch\.given"):
        host["projection"](torch.rand(3, 4))
    with branch.given(torch.rand(3, 12, 5)), pytest.raises(InputError, match=r"\(3, 2\)"):
        host["projection"](torch.rand(3, 4))


def test_the_package_imports_torch_only_for_the_branch():
    source = "import sys, assaybook.dissonance; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", source]).returncode == 0


@pytest.mark.parametrize("training", [True, False])
def test_a_pass_without_gradients_does_not_cost_the_next_one_its_own(training):
    host, x = mlp().train(training), torch.rand(2, 4)
    branch = opened(host)
    with branch.given(torch.rand(2, 24, 9)):
        with torch.no_grad():
            host(x)
        host(x).sum().backward()
    assert all(weight.grad is not None for weight in branch.encoder.parameters())


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_torchs_own_transformer_scores_padded_batches_as_it_trains_on_them():
    host = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 2).eval()
    x, padding = torch.rand(2, 5, 8), torch.arange(5) >= torch.tensor([[5], [3]])
    with opened(host, "layers.0").given(torch.rand(2, 24, 9)):
        expected = host(x, src_key_padding_mask=padding)
        with torch.no_grad():
            torch.testing.assert_close(host(x, src_key_padding_mask=padding)[~padding], expected[~padding])
    with pytest.raises(InputError, match="without calling it"):
        attach(host, "layers.0.self_attn.out_proj")


@pytest.mark.parametrize("make", [SpectrumEncoder, partial(GatedAdapter, 8), partial(Branch, 8, **SMALL)])
def test_a_seed_fixes_the_first_weights_and_torchs_generator_is_left_alone(make):
    state = torch.get_rng_state()
    first, other = make(seed=1).state_dict(), make(seed=2).state_dict()
    assert torch.equal(torch.get_rng_state(), state)
    torch.manual_seed(5)
    torch.testing.assert_close(make(seed=1).state_dict(), first, rtol=0, atol=0)
    assert not all(torch.equal(first[name], other[name]) for name in first)
    for seed in (-1, 0.5):
        with pytest.raises(InputError, match="seed"):
            make(seed=seed)


@pytest.mark.parametrize("options", VARIANTS)
def test_a_saved_branch_is_loaded_without_naming_its_sizes(options, tmp_path):
    host, x, maps = mlp().eval(), torch.randn(3, 4), torch.rand(3, 12, 25)
    with (branch := opened(host, seed=3, **options)).given(maps):
        expected = host(x)
    branch.save(str(tmp_path / "branch.safetensors"))
    branch.remove()
    loaded = load(tmp_path / "branch.safetensors", device="cpu")
    loaded.attach(host, "0")
    with loaded.given(maps):
        assert bits(host(x)) == bits(expected)
    assert all(weight.requires_grad for weight in loaded.parameters())
    with pytest.raises(InputError, match="attached already"):
        loaded.attach(host, "0")


def test_a_file_that_is_no_branch_is_named(tmp_path):
    (tmp_path / "text").write_text("no weights")
    save_file({"weight": torch.ones(1)}, tmp_path / "other")
    for name in ("text", "other", "missing"):
        with pytest.raises(InputError, match=f"{name}: cannot be read as a branch"):
            load(tmp_path / name)
