"""A torch.nn.Module that the caller holds."""

import copy

import pytest

from fairlap.errors import InputError
from fairlap.exporting.job import DynamicAxis
from fairlap.exporting.modules import save_module

torch = pytest.importorskip("torch")

from fairlap.runners.export import archive  # noqa: E402

pytestmark = pytest.mark.export


def restless():
    """A module that no other process could import, and that both eval() and a call change."""

    class Restless(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(4, 4))
            self.norm, self.calls = torch.nn.BatchNorm1d(4), []

        def forward(self, rows, scale=1, *, bias):
            self.calls.append(1)
            return {"sum": self.norm(self.linear(rows.relu_())) * scale + bias, "nothing": None}

    return Restless()


def test_the_file_gives_what_the_module_does_and_the_module_is_untouched(tmp_path):
    model, example = restless(), {"bias": torch.randn(8)[::2], "rows": torch.randn(3, 4), "scale": 2}
    state, given, random = copy.deepcopy(model.state_dict()), copy.deepcopy(example), torch.get_rng_state()
    path = save_module(model, example, tmp_path)
    assert model.training and not model.calls and not model._forward_hooks and torch.get_rng_state().equal(random)
    torch.testing.assert_close((model.state_dict(), example), (state, given))
    subject = archive.load(path)
    assert (path.name, subject.input_names()) == ("Restless.pt2", ["bias", "rows"])
    torch.testing.assert_close(subject.call(subject.module, subject.example), [model.eval()(**example)["sum"]])


@pytest.mark.parametrize(("rows", "kept"), [(3, 3), (1, 8)])
def test_an_axis_can_be_dynamic(tmp_path, rows, kept):
    subject = archive.load(save_module(torch.nn.Linear(4, 2), torch.ones(rows, 4), tmp_path, [DynamicAxis(None, 0, 8)]))
    assert subject.bounds == {(0, 0): 8} and subject.example[0].equal(torch.ones(kept, 4))


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (None, "Give the Linear's inputs as example="),
        ([1.0], "holds no tensor"),
        (torch.ones(3), "Running it on the example failed with RuntimeError"),
    ],
)
def test_a_wrong_example_is_named(tmp_path, example, message):
    with pytest.raises(InputError, match=message):
        save_module(torch.nn.Linear(4, 2), example, tmp_path)
    assert not list(tmp_path.iterdir())
