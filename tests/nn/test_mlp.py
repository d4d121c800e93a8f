import torch

from mvgraph.nn.mlp import WideLinear


def test_skipping_idle_units_keeps_the_gradients():
    torch.manual_seed(0)
    layer, x = WideLinear(6, 40), torch.randn(5, 6, requires_grad=True)
    layer.bias.data[::2] = -100
    outputs = layer(x), torch.nn.functional.linear(x, layer.weight, layer.bias)
    gradients = [
        torch.autograd.grad(y.relu().square().sum(), [x, *layer.parameters()]) for y in outputs
    ]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*gradients)
