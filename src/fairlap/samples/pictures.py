"""From a picture to a model's input, and from a mask to one that lies over that input."""

from typing import Any

import numpy as np

from fairlap.formats.tensors import Array
from fairlap.samples.collection import UnusableSample
from fairlap.samples.preprocessing import Filter, PictureSteps

_MAX_PIXELS = 1 << 27


def prepare_picture(picture: Any, steps: PictureSteps) -> Array:
    """Returns an RGB picture as float32, with its channels first."""
    picture = _framed(picture.convert("L") if steps.channels == "grey" else picture, steps, steps.filter)
    pixels = np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1)
    values: Array = (pixels[::-1] if steps.channels == "bgr" else pixels).astype(np.float32, order="C")
    values *= np.float32(steps.scale)
    values -= np.array(steps.mean, np.float32)[:, None, None]
    values /= np.array(steps.std, np.float32)[:, None, None]
    return values


def prepare_mask(mask: Array, steps: PictureSteps) -> Array:
    """Returns the mask resized and cropped as its picture is."""
    from PIL import Image

    return np.asarray(_framed(Image.fromarray(mask.astype(np.int32)), steps, "nearest"))


def _framed(picture: Any, steps: PictureSteps, resample: Filter) -> Any:
    from PIL import Image

    if steps.resize or steps.shorter_side:
        width, height = (int((steps.shorter_side or 0) * side / min(picture.size)) for side in picture.size)
        height, width = steps.resize or (height, width)
        if width * height > _MAX_PIXELS:
            raise UnusableSample("Pictures that are too long and thin to resize")
        picture = picture.resize((width, height), Image.Resampling[resample.upper()])
    if steps.crop:
        height, width = steps.crop
        margins = (picture.width - width) / 2, (picture.height - height) / 2
        left, top = (round(margin) if steps.crop_rounds and margin > 0 else int(margin) for margin in margins)
        picture = picture.crop((left, top, left + width, top + height))
    return picture
