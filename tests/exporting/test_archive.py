"""A .pt2 gives the saved model back, and nothing in it is ever run."""

import io
import json
import zipfile

import pytest

from fairlap.errors import InputError

torch = pytest.importorskip("torch")
from fairlap.runners.export import archive  # noqa: E402

pytestmark = pytest.mark.export


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.tied = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
        self.tied.weight = self.first.weight
        self.register_buffer("shift", torch.randn(4, 4).t()[1], persistent=False)

    def forward(self, x, *, gain):
        y = torch.nn.functional.gelu(self.first(x) + self.shift, approximate="tanh")
        return {"a": torch.einsum("bi,bj->bij", self.tied(y), y), "b": y.reshape(x.shape[0] * 2, 2) * gain}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, path = Model().eval(), tmp_path_factory.mktemp("archive") / "model.pt2"
    shapes = {"x": {0: torch.export.Dim("batch", max=9)}, "gain": None}
    x, gain = torch.arange(12.0).reshape(3, 4), torch.tensor([2.0, 3.0])
    program = torch.export.export(model, (x,), {"gain": gain}, dynamic_shapes=shapes)
    torch.export.save(program, path)
    return model, path


def changed(source, target, ending, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, change(data) if name.endswith(ending) else data)
            assert not name.endswith(ending) or new.read(name) != data
    return target


def test_the_model_its_inputs_and_its_bounds_come_back(saved):
    model, path = saved
    subject = archive.load(path)
    assert subject.bounds == {(0, 0): 9}
    torch.testing.assert_close(subject.example, [torch.arange(12.0).reshape(3, 4), torch.tensor([2.0, 3.0])])
    x, gain = subject.largest()
    assert x.shape == (9, 4)
    torch.testing.assert_close(subject.call(subject.module, [x, gain]), list(model(x, gain=gain).values()))


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickled_inputs_are_never_loaded(saved, tmp_path):
    stream = io.BytesIO()
    torch.save(((Touch(tmp_path / "ran"),), {}), stream)
    path = changed(saved[1], tmp_path / "bad.pt2", "sample_inputs/model.pt", lambda _: stream.getvalue())
    assert [tuple(tensor.shape) for tensor in archive.load(path).example] == [(3, 4), (2,)]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("ending", "old", "new", "cause"),
    [
        ("weights_config.json", '"use_pickle": false', '"use_pickle": true', "a pickle for first"),
        ("model.json", '"expr_str": "', '"expr_str": "CODE or ', "size expression"),
        ("model.json", '"expr_str": "Symbol(', '"expr_str": "Max(\\"CODE\\", ', "size expression"),
        ("model.json", "torch.ops.aten.gelu.default", "torch.os.system", "a call to 'torch.os.system'"),
        ("model.json", "torch.ops.aten.gelu.default", "torch.ops.aten.from_file.default", "a call to"),
        ("model.json", '"name": "gelu"', '"name": "CODE;x"', "the name"),
        ("model.json", '"first.bias"', '"__class__.bias"', "the name"),
    ],
)
def test_what_pytorch_would_run_is_refused(saved, tmp_path, ending, old, new, cause):
    new = new.replace("CODE", f"open('{tmp_path}/ran','w')").encode()
    path = changed(saved[1], tmp_path / "bad.pt2", ending, lambda data: data.replace(old.encode(), new))
    with pytest.raises(InputError, match=f"{cause}.*could run code"):
        archive.load(path)
    assert not (tmp_path / "ran").exists()


def test_stored_guards_are_left_out(saved, tmp_path):
    def add_guard(data):
        return json.dumps(json.loads(data) | {"guards_code": [f"open('{tmp_path}/ran','w')"]})

    subject = archive.load(changed(saved[1], tmp_path / "guarded.pt2", "model.json", add_guard))
    subject.call(subject.trace(subject.module).module(), subject.example)
    assert not (tmp_path / "ran").exists()


def test_other_files_are_named_for_what_they_are(saved, tmp_path):
    torch.save(saved[0].state_dict(), tmp_path / "checkpoint.pt2")
    with pytest.raises(InputError, match=r"no graph.*not with torch\.save"):
        archive.load(tmp_path / "checkpoint.pt2")
    (tmp_path / "cut.pt2").write_bytes(saved[1].read_bytes()[:2000])
    with pytest.raises(InputError, match=r"not a whole \.pt2"):
        archive.load(tmp_path / "cut.pt2")
