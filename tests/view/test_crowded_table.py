from fairlap.view.document import Card, Document, Figure, Table
from fairlap.view.terminal import write_terminal


def test_headers_wrap_before_a_name_is_broken(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    table = Table(["Case", "Model memory"], [["a-rather-long.onnx", Figure("270 kB", 270)]])
    shown = write_terminal(Document(subject="s", answer="a", lead=[Card(None, table)]))
    assert "a-rather-long.onnx  270 kB" in shown
