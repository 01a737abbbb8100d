"""The flows solutions against torch.distributions and autograd."""

import pytest
import torch
from torch import distributions as dist
from torch.testing import assert_close

from course_utils.lab import flow_data


@pytest.fixture
def flows(solution):
    namespace = solution("flows")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield namespace


def scrambled(module):
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return module.double()


def apply(layer, x, *flag):
    return layer(x, x.new_zeros(len(x), 1), *flag)


def assert_same_map(layer, transform, x):
    """The layer is this transform of vectors, in both directions."""
    y = transform(x)
    log_det = transform.log_abs_det_jacobian(x, y)[:, None]
    assert_close(apply(layer, x), (y, log_det))
    assert_close(apply(layer, y, True), (x, -log_det))


def test_linear_flow_is_a_multivariate_normal(flows):
    layer, x = scrambled(flows.InvertibleLinear(4)), torch.randn(9, 4).double()
    layer.weight.data[0] *= -1
    mean = -layer.weight.inverse() @ layer.bias
    normal = dist.MultivariateNormal(mean, precision_matrix=layer.weight.T @ layer.weight)
    assert_close(flows.loss_function(*apply(layer, x)), -normal.log_prob(x).mean())


@pytest.mark.parametrize("alternate", [False, True])
def test_coupling_is_an_affine_transform_of_one_half(flows, alternate):
    block, x = scrambled(flows.AffineCouplingBlock(6, 8, alternate)), torch.randn(9, 6).double()
    raw, shift = block.st(x[:, :3] if alternate else x[:, 3:]).unflatten(1, (3, 2)).unbind(2)
    halves = [
        dist.AffineTransform(shift, (block.scale * raw.tanh()).exp()),
        dist.AffineTransform(0.0, 1.0),
    ]
    joined = dist.CatTransform(halves[::-1] if alternate else halves, dim=-1, lengths=[3, 3])
    assert_same_map(block, dist.IndependentTransform(joined, 1), x)


def test_reverse_sigmoid_is_the_inverse_sigmoid_transform(flows):
    logit = dist.IndependentTransform(dist.SigmoidTransform().inv, 1)
    assert_same_map(flows.InvertibleReverseSigmoid(5), logit, torch.rand(9, 5).double())


def test_sigmoid_log_det_far_out_in_float32(flows):
    x = torch.linspace(-80, 80, 33)[:, None]
    expected = dist.SigmoidTransform().log_abs_det_jacobian(x.double(), None).float()
    assert_close(apply(flows.InvertibleReverseSigmoid(1), x, True)[1], expected)


@pytest.mark.parametrize("name", ["NormalizingFlow", "NormalizingFlowWithSigmoid"])
@pytest.mark.parametrize("reverse", [False, True])
def test_whole_flow_matches_autograd(flows, name, reverse):
    model, x = scrambled(getattr(flows, name)(4, 8, 3)), torch.rand(6, 4).double()
    each = torch.func.vmap(torch.func.jacrev(lambda row: model(row[None], reverse)[0][0]))(x)
    expected = each.slogdet().logabsdet[:, None]
    assert_close(model(x, reverse)[1], expected)
    assert_close(flows.log_det_jacobian(lambda x: model(x, reverse)[0], x), expected)


@pytest.mark.parametrize("name", ["NormalizingFlow", "NormalizingFlowWithSigmoid"])
def test_flows_stay_on_the_device_of_their_input(flows, name):
    """Like a GPU, the meta device refuses to mix with tensors on the CPU."""
    model, x = getattr(flows, name)(4, 8, 2).to("meta"), torch.empty(3, 4, device="meta")
    assert flows.loss_function(*model(flow_data.dequantise(x))).is_meta
    assert all(result.is_meta for result in model(x, reverse=True))


def test_the_stated_entropy():
    axis = torch.linspace(-9, 9, 61).double()
    log_density = torch.tensor(
        [-flow_data.mixture_nll(point) for point in torch.cartesian_prod(axis, axis)]
    )
    entropy = -(log_density.exp() * log_density).sum() * 0.3**2
    assert entropy.item() == pytest.approx(flow_data.ENTROPY, abs=1e-4)
