from fairlap.view.document import Document, Section, Verbatim
from fairlap.view.terminal import write_terminal


def test_a_command_or_a_path_stays_on_one_line_so_that_it_can_be_copied(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    command, path = "fairlap export m.py:build" + " --keep-float a.b" * 9, "a folder/" * 20
    document = Document("m", "Done.", sections=Section("Next", Verbatim(command)), origin=[("Record", path)])
    lines = write_terminal(document).splitlines()
    assert f"  {command}" in lines and f"Record: {path}" in lines
