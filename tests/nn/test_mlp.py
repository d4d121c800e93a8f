import pytest
import torch

from mvgraph.nn.mlp import WideLinear


@pytest.mark.parametrize("rows", [0, 1, 5])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_wide_layer_gives_the_values_and_gradients_of_a_plain_one(rows, dtype):
    torch.manual_seed(0)
    layer = WideLinear(6, 40, dtype=dtype)
    x = torch.randn(rows, 12, dtype=dtype, requires_grad=True)
    outputs = layer(x[:, ::2]), torch.nn.functional.linear(x[:, ::2], layer.weight, layer.bias)
    gradients = [
        torch.autograd.grad(y.relu_().square().sum(), [x, *layer.parameters()]) for y in outputs
    ]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*gradients)
