"""The attention that export lowers, against PyTorch's own."""

import math

import pytest

torch = pytest.importorskip("torch")

from fairlap.runners.export.simplify import simplify  # noqa: E402

attend = torch.nn.functional.scaled_dot_product_attention


class Twice(torch.nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.options = options

    def forward(self, query, key, mask=None):
        return attend(attend(query, key, key, mask, **self.options), key, key * 2, mask, **self.options)


def mask_of(kind):
    seen = torch.rand(2, 1, 5, 7) > 0.4
    seen[0, 0, 1] = False
    if kind != "float":
        return seen if kind == "bool" else None
    mask = torch.randn(seen.shape).masked_fill(~seen, -math.inf)
    mask[1, 0, 2, :3], mask[1, 0, 2, 3:] = torch.finfo().min, -math.inf  # Low, but not masked.
    return mask


@pytest.mark.parametrize(
    ("mask", "heads", "options"),
    [("bool", 4, {}), ("float", 1, {"scale": 0.7}), (None, 2, {"is_causal": True, "enable_gqa": True})],
)
def test_it_gives_what_pytorch_gives_with_rows_masked_whole(mask, heads, options):
    torch.manual_seed(0)
    model, inputs = Twice(**options), (torch.randn(2, 4, 5, 8), torch.randn(2, heads, 7, 8), mask_of(mask))
    program = simplify(torch.export.export(model, inputs))
    torch.testing.assert_close(program.module()(*inputs), model(*inputs))
    operators = [str(node.target) for node in program.graph.nodes]
    assert not any("scaled_dot" in name for name in operators)
    assert operators.count("aten.any.dim") == (mask is not None)  # Both calls share the work on their mask.


def test_lengths_stay_dynamic():
    torch.manual_seed(0)
    model, length = Twice(is_causal=True), torch.export.Dim("length", max=16)
    traced = torch.export.export(model, tuple(torch.randn(2, 1, 2, 16, 8)), dynamic_shapes=[{2: length}] * 2)
    inputs = torch.randn(2, 1, 2, 3, 8)
    torch.testing.assert_close(simplify(traced).module()(*inputs), model(*inputs))
