"""Files that hold one sample each: pictures, sounds and tensors."""

import struct
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np

from fairlap.errors import InputError, require_extra
from fairlap.formats.stacks import open_stacks
from fairlap.formats.tensors import SUFFIXES, Array
from fairlap.samples.collection import SampleKind, UnusableSample

# Pillow also claims documents and data files, and gives an EPS file to Ghostscript to run.
_FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TGA", "TIFF", "WEBP")
_PICTURES = ".avif .bmp .gif .heic .heif .jfif .jp2 .jpe .jpeg .jpg .pbm .pgm .png .pnm .ppm .tga .tif .tiff .webp"
_KINDS: dict[str, SampleKind] = {".wav": "sounds", ".wave": "sounds", ".txt": "texts"}
_KINDS.update(dict.fromkeys(_PICTURES.split(), "pictures"))
_KINDS.update(dict.fromkeys(SUFFIXES, "tensors"))
_MAX_TEXT_BYTES = 64 << 20


def kind_of(name: str | Path) -> SampleKind | None:
    """Returns the kind of sample that a file of this name holds."""
    return _KINDS.get(Path(name).suffix.lower())


def read_sample(kind: SampleKind, path: Path) -> Any:
    """Returns what the file holds, in the form of a Collection's item."""
    if not path.is_file():
        raise UnusableSample("Files that don't exist")
    if kind == "pictures":
        return read_picture(path)
    if kind == "sounds":
        return read_sound(path)
    if kind == "texts":
        return (_read_text(path),)
    try:
        return {name: stack.whole() for name, stack in open_stacks(path).items()}
    except InputError as error:
        raise UnusableSample("Files that can't be read as tensors") from error


def read_picture(file: Path | IO[bytes]) -> Any:
    """Returns the picture upright and in RGB."""
    picture = _upright(file)
    if picture.mode[0] in "IF":  # Converting would clip it to white, and its range can't be known.
        raise UnusableSample("Pictures with more than 8 bits of grey")
    with warnings.catch_warnings(action="ignore"):  # Of a palette's transparency, which is dropped as any other is.
        return picture.convert("RGB")


def read_mask(path: Path) -> Array:
    """Returns the class of each pixel: its grey level, or its place in the palette."""
    values = np.asarray(_upright(path)).astype(np.int32)
    if values.ndim == 3 and (values[..., :3] != values[..., :1]).any():
        raise InputError(f"{path} is in colour, and no colour names a class. Save masks in grey or with a palette.")
    return values if values.ndim == 2 else values[..., 0]


def _upright(file: Path | IO[bytes]) -> Any:
    require_extra("data", "Reading pictures", "PIL")
    from PIL import Image, ImageOps

    Image.init()
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN]) as stored,
        ):
            return ImageOps.exif_transpose(stored)
    except (OSError, ValueError, SyntaxError, struct.error, Image.DecompressionBombError) as error:
        raise UnusableSample("Pictures that can't be read") from error


def read_sound(file: Path | IO[bytes]) -> tuple[Array, int]:
    """Returns a WAV file's waveform, in one channel from -1 to 1, and its samples a second."""
    from scipy.io import wavfile  # Slow to load.

    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.filterwarnings("error", "Reached EOF prematurely")
            rate, stored = wavfile.read(file)
    except Exception as error:  # A damaged header raises all sorts.
        raise UnusableSample("Sounds that can't be read") from error
    if not stored.size or rate <= 0:
        raise UnusableSample("Sounds that are empty")
    wave = stored.astype(np.float32)
    if stored.dtype.kind in "iu":
        half = 2.0 ** (8 * stored.dtype.itemsize - 1)
        wave = (wave - half if stored.dtype.kind == "u" else wave) / half
    return wave.mean(axis=1) if wave.ndim == 2 else wave, int(rate)


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_TEXT_BYTES:
            raise UnusableSample(f"Texts of over {_MAX_TEXT_BYTES >> 20} MiB")
        text = path.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise UnusableSample("Texts that can't be read as UTF-8") from error
    if not text:
        raise UnusableSample("Empty texts")
    return text
