"""What happens to a traced graph before any converter sees it."""

from pathlib import Path

import pytest

from fairlap.errors import InputError
from fairlap.exporting.job import ExportJob

torch = pytest.importorskip("torch")
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

from fairlap.runners.export.conversion import Conversion  # noqa: E402
from fairlap.runners.export.kept import KeptFloat  # noqa: E402
from fairlap.runners.export.slicing import slice_early  # noqa: E402
from fairlap.runners.export.subject import SourceModel  # noqa: E402
from fairlap.runners.export.survey import _survey  # noqa: E402

pytestmark = pytest.mark.export
nn = torch.nn
PATHS = ["", "a", "a.b", "a.b.c", "a.bc", "d.1.b", "d.10"]


@pytest.mark.parametrize(
    ("pattern", "kept"),
    [
        ("a.b", ["a.b", "a.b.c"]),
        ("a.b:own", ["a.b"]),
        (":own", [""]),
        ("d.1", ["d.1.b"]),
        ("*.b", ["a.b", "a.b.c", "d.1.b"]),
        ("*.b:own", ["a.b", "d.1.b"]),
        ("*", PATHS),
    ],
)
def test_what_a_name_keeps(pattern, kept):
    assert [path for path in PATHS if path in KeptFloat([pattern])] == kept


class Rows(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.layers = nn.ModuleDict({"first": nn.Linear(6, 6), "second": nn.Linear(6, 6), "norm": nn.LayerNorm(6)})
        self.offsets, self.body = nn.Parameter(torch.randn(6, 6)), body
        self.register_buffer("total", torch.zeros(2, 6, 6))

    def forward(self, x):
        return self.body(self, x, *self.layers.values())


def traced(body):
    return torch.export.export(Rows(body).eval(), (torch.randn(2, 6, 6),))


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("layers.frist", "Did you mean layers.first"),
        ("first", "Did you mean layers.first"),
        ("layers.norm", "no module that the model runs"),
        ("layers:own", "own code runs no operator"),
        ("zzzzzzzzzz", "The outermost are: layers"),
    ],
)
def test_a_name_that_keeps_nothing_is_refused(pattern, words):
    graph = traced(lambda m, x, first, second, norm: second(first(x))).graph
    KeptFloat(["layers", "*.second:own"]).check(graph)
    with pytest.raises(InputError, match=words):
        KeptFloat(["layers", pattern]).check(graph)


@pytest.mark.parametrize(
    ("body", "share"),
    [
        (lambda m, x, f, g, norm: norm((h := f(x) + m.offsets) + g(h.relu()) * x.mean(1, keepdim=True))[:, -1], 1 / 6),
        (lambda m, x, f, g, norm: g(f(x).softmax(1))[:, 2], 7 / 12),
        (lambda m, x, f, g, norm: g(h := f(x))[:, 2] + h[:, 3], 7 / 12),
        (lambda m, x, f, g, norm: g(nn.functional.layer_norm(f(x), (6, 6)))[:, 1], 7 / 12),
        (lambda m, x, f, g, norm: g(f(x)[:, 1:])[:, 1], 7 / 11),
        (lambda m, x, f, g, norm: g(f(x))[1], 1 / 2),
        (lambda m, x, f, g, norm: g(f(x))[..., 0], 1),
        (lambda m, x, f, g, norm: ((h := g(f(x)))[:, 0], h), 1),
        (lambda m, x, f, g, norm: nn.functional.linear(h := f(x[0]), h)[2], 1),
        (lambda m, x, f, g, norm: nn.functional.linear(x[0], m.offsets, m.offsets.T)[2], 1),
        (lambda m, x, f, g, norm: nn.functional.linear(f(x), m.offsets[0])[1], 1),
    ],
)
def test_slicing_early_keeps_the_outputs_and_saves_only_unused_work(body, share):
    module, x = traced(body).module(check_guards=False), torch.randn(2, 6, 6)
    with FlopCounterMode(display=False) as before:
        expected = module(x)
    assert slice_early(module) == (share < 1)
    with FlopCounterMode(display=False) as after:
        torch.testing.assert_close(module(x), expected)
    assert after.get_total_flops() == pytest.approx(share * before.get_total_flops())


@pytest.mark.parametrize("body", [lambda m, x, *_: m.total.add_(x) * 2, lambda m, x, *_: m.total[0].copy_(x[0]) * 2])
def test_state_is_refused_where_the_format_would_lose_it(body):
    job = ExportJob(kind="function", source="m.py", stem="m", to="onnx")
    work = Conversion(job, SourceModel(None, ()), traced(body), Path(), None, KeptFloat(), iter(()), print)
    with pytest.raises(InputError, match="keeps state between calls in total"):
        work.flattened()


def test_a_change_inside_a_nested_graph_or_of_a_bound_is_another_model_to_the_cache():
    def fingerprint(factor, bound):
        def body(m, x, first, *_):
            with torch.autocast("cpu", enabled=False):
                return first(x) * factor

        torch.manual_seed(0)
        subject = SourceModel(Rows(body).eval(), (torch.ones(2, 6, 6),), bounds={(0, 0): bound})
        return _survey(ExportJob(kind="function", source="m.py", stem="m"), subject, b"").fingerprint

    assert fingerprint(2, 8) == fingerprint(2, 8) not in (fingerprint(3, 8), fingerprint(2, 16))
