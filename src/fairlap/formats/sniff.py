"""Says what a file really is, when it isn't what was asked for."""

from pathlib import Path

from fairlap.errors import InputError

# Flatbuffer formats name themselves in bytes 4 to 8.
_IDENTIFIERS = {
    b"ET12": "an ExecuTorch model (.pte)",
    b"FT01": "an ExecuTorch weights file (.ptd), which goes after --weights",
    b"BP08": "an ExecuTorch bundled program (.bpte), not the .pte inside it",
    b"TFL3": "a LiteRT model",
    b"ORTM": "in ONNX Runtime's own format (.ort), not the .onnx that it was made from",
}
_STARTS = {
    b"PK\x03\x04": "a zip archive, as PyTorch checkpoints, ETRecords and .npz files are",
    b"\x1f\x8b": "a gzip archive",
    b"\x93NUMPY": "a NumPy array",
    b"GGUF": "a GGUF model, which is for llama.cpp",
}


def read_start(path: Path) -> bytes:
    """Returns the first bytes of a file, and refuses what no reader can use: nothing, or a failed download."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if not path.is_file():
        raise InputError(f"{path} is {'a folder' if path.is_dir() else 'not a regular file'}. Give a file.")
    with path.open("rb") as stream:
        start = stream.read(512)
    if not start:
        raise InputError(f"{path} is empty. The export, copy or download that made it failed: do it again.")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{path} is a web page (HTML), not the file itself. Download it by its raw link.")
    return start


def wrong_format(path: Path, wanted: str, advice: str) -> InputError:
    """Returns the error for a file that is not the `wanted` kind, which says what it is if that can be told."""
    start = read_start(path)
    found = _IDENTIFIERS.get(start[4:8]) or next((v for k, v in _STARTS.items() if start.startswith(k)), None)
    if start.startswith(b"PK") and start[30:].startswith(b"header.json"):
        found = "a fairlap record, which `fairlap report` shows"
    cause = f"it is {found}" if found else "it doesn't start as one does, so it is another format or corrupt"
    return InputError(f"{path} is not {wanted}: {cause}. {advice}")
