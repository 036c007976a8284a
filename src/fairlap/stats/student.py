"""Student's t distribution. Importing SciPy's would take a tenth of a short comparison."""

import math
import statistics
from functools import cache

_PRECISION = 1e-13
_NEARLY_NORMAL = 50_000


@cache
def two_sided_quantile(degrees: float, confidence: float) -> float:
    """Returns the t that holds this share of the distribution between -t and t."""
    # The normal quantile is too small and the tail is convex, so Newton's steps rise to the answer and never pass it.
    t = statistics.NormalDist().inv_cdf((1 + confidence) / 2)
    if degrees > _NEARLY_NORMAL:
        return t + (t**3 + t) / (4 * degrees)  # The first term of Fisher's expansion.
    log_scale = math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2) - math.log(degrees * math.pi) / 2
    while True:
        density = math.exp(log_scale - (degrees + 1) / 2 * math.log1p(t * t / degrees))
        step = (_tail(t, degrees, density) - (1 - confidence) / 2) / density
        if not step > _PRECISION * t:
            return t
        t += step


def _tail(t: float, degrees: float, density: float) -> float:
    """The share above t. It is an incomplete beta function, summed as the series of DLMF 8.17.8."""
    near = t * t < min(degrees, 16)  # Here the share between 0 and t converges sooner, and loses few digits.
    x, a = (t * t / (degrees + t * t), 0.5) if near else (degrees / (degrees + t * t), degrees / 2)
    total, term, n = 0.0, 1.0, 0
    while term > total * 1e-17:
        total += term
        term *= x * ((degrees + 1) / 2 + n) / (a + 1 + n)
        n += 1
    return 0.5 - t * density * total if near else t * density * total / degrees
