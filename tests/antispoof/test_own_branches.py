"""A user's own branch, in the layer and on the pages."""

import json
from functools import partial

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax
from tests.antispoof import literal
from torch.testing import assert_close

from assaybook.antispoof import BackEnd, GraphAttention
from assaybook.base.errors import InputError
from assaybook.datasets.antispoof import toy_corpus

SOURCE = """
import torch


def GATv2(nodes):
    return nodes @ nodes.mT / nodes.shape[2]
"""


def nearness(nodes):
    return -torch.cdist(nodes, nodes)


class Concatenation(torch.nn.Module):
    """GATv2's score, as a user would write it."""

    def __init__(self, width, hidden=5):
        super().__init__()
        self.pair, self.vector = torch.nn.Linear(2 * width, hidden), torch.nn.Parameter(torch.randn(hidden))

    def forward(self, nodes):
        return literal.concatenation_scores(nodes, self.pair.weight, self.pair.bias, self.vector)


def test_a_function_gives_the_scores_and_the_layer_does_the_rest():
    layer = GraphAttention(6, 5, branches=[nearness], temperature=3, gate=0.4).double().eval()
    nodes = torch.randn(1, 7, 6, dtype=torch.float64)
    attention = torch.tensor(softmax(-cdist(nodes[0], nodes[0]) / 3, axis=1))
    branch = literal.update(layer.path("nearness").update, nodes, attention @ nodes)
    assert_close(layer(nodes), layer.base(nodes) + 0.4 * branch)
    assert layer.readings(nodes) == {"gate_nearness": pytest.approx(0.4)}


def test_a_class_that_spells_out_gatv2_equals_it_with_its_gradients():
    layer = GraphAttention(6, 5, branches=[Concatenation, "gatv2"]).double().eval()
    own, built_in = layer.path("Concatenation"), layer.path("gatv2")
    own.update.load_state_dict(built_in.update.state_dict())
    own.own_scores.method.load_state_dict(built_in.state_dict(), strict=False)
    nodes = torch.randn(2, 7, 6, dtype=torch.float64)
    assert_close(own(nodes), built_in(nodes))
    layer(nodes).square().sum().backward()
    assert_close(own.own_scores.method.vector.grad, built_in.vector.grad)


def test_an_own_branch_moves_no_shared_weight_and_each_layer_has_its_own():
    states = []
    for branches in (["gatv2"], ["gatv2", partial(Concatenation, hidden=3)]):
        torch.manual_seed(0)
        states.append(BackEnd(8, branches=branches, size="slim").state_dict())
    plain, extended = states
    assert_close({name: extended[name] for name in plain}, dict(plain), rtol=0, atol=0)
    spectral, temporal = (value for name, value in extended.items() if name.endswith("method.vector"))
    assert spectral.shape == (3,)
    assert not torch.equal(spectral, temporal)


def test_minus_infinity_leaves_a_pair_out():
    def earlier(nodes):
        return torch.full((len(nodes), 3, 3), -torch.inf).triu(1)

    attention = GraphAttention(4, 4, branches=[earlier]).path("earlier").attention(torch.randn(1, 3, 4))
    np.testing.assert_allclose(attention[0], [[1, 0, 0], [1 / 2, 1 / 2, 0], [1 / 3] * 3])


def named(name):
    def branch(nodes):
        return nearness(nodes)

    branch.__name__ = name
    return branch


@pytest.mark.parametrize(
    ("branches", "message"),
    [
        ([lambda nodes: nodes], r"each pair of nodes, \(2, 5, 5\), not \(2, 5, 4\)"),
        ([lambda nodes: nearness(nodes).numpy()], "tensor of floats, not ndarray"),
        ([lambda nodes: nearness(nodes) > 0], "tensor of floats, not torch.bool"),
        ([lambda nodes: nearness(nodes).log()], "gave NaN"),
        ([lambda nodes: nearness(nodes) - torch.inf], "no finite score"),
        ([named("gatv2")], "cannot be called 'gatv2'"),
        ([named("keys")], "cannot be called 'keys'"),
        ([nearness, named("nearness")], "twice"),
        ([Concatenation(4)], "give the class Concatenation"),
        ([torch.nn.Linear], r"could not be made as Linear\(width\)"),
        ([dict], "must inherit"),
        ([3], "not 3"),
    ],
)
def test_a_bad_branch_is_refused_with_the_cause(branches, message):
    with pytest.raises(InputError, match=message):
        GraphAttention(4, 4, branches=branches)(torch.randn(2, 5, 4))


@pytest.fixture
def run_with_own(command, tmp_path):
    """Runs a page with a branch that has the name of one of the paper's, and gives its results."""

    def run(page, *options):
        (tmp_path / "mine.py").write_text(SOURCE, encoding="utf-8")
        done = command("run", page, "-p", "own_branch=mine.py:GATv2", *options, "--out", "out", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "out/results.json").read_bytes())

    return run


@pytest.mark.slow
def test_it_joins_the_page_on_branches_and_no_claim(run_with_own):
    results = run_with_own("antispoof/branches", "-p", "repeats=2")
    assert "GATv2 (yours)" in results["values"]["paths"]["value"]
    sizes = results["values"]["configurations"]["value"]["trained parameters"]
    # Each of two layers gains two projections of 64 by 64 with biases, a batch norm and a gate.
    assert sizes[-1] - sizes[0] == 2 * (2 * 65 * 64 + 2 * 64 + 1)
    assert results["claims"]["equal_capacity"]["value"] == pytest.approx(max(sizes[:7]) / sizes[0])


@pytest.mark.slow
def test_it_joins_the_main_table_and_no_claim(run_with_own):
    small = ["scale=classroom", "front_end=spectrogram", f"corpora={toy_corpus()}", "epochs=1", "seeds=2"]
    results = run_with_own("antispoof/main_table", *(word for each in small for word in ("-p", each)))
    assert results["values"]["eer"]["value"]["configuration"][-2:] == ["GATv2 (yours)", "linear probe"]
    assert results["values"]["gains"]["value"]["configuration"][-1] == "GATv2 (yours)"
    assert "Your branch" in results["answer"]
    assert "yours" not in json.dumps(results["claims"])
