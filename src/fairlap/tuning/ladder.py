"""Which layers to keep in float: first those that avoid the most noise for what they cost."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fairlap.tuning.study import Site

# Each layer in float needs conversions around it, so none is free, however little time the profile gave it.
_LEAST_COST = 0.002


class Rung(NamedTuple):
    kept: tuple[str, ...] = ()  # The layers in float, in the order in which they were added.
    noise: float = 0  # What the others' rounding adds to the outputs, as a share of their variance.
    share: float = 0  # What the kept layers cost in the float model, as a share of all the layers that can be rounded.


def climb(sites: Sequence[Site], costs: Mapping[str, float]) -> list[Rung]:
    """Returns rungs with ever more layers in float, from none up to all but the last."""
    names = {name for site in sites for name in site.layers}
    whole = sum(costs.get(name, 0) for name in names) or 1
    shares = {name: costs.get(name, 0) / whole for name in names}
    left = [(frozenset(site.layers), site.noise) for site in sites if site.noise > 0]
    rungs = [Rung(noise=sum(noise for _, noise in left))]
    while left:
        gains = _gains(left)
        step = max(
            gains, key=lambda layers: (gains[layers] / sum(shares[n] + _LEAST_COST for n in layers), max(layers))
        )
        left = [(layers - step, noise) for layers, noise in left if layers - step]
        kept = (*rungs[-1].kept, *sorted(step))
        if len(kept) < len(names):
            rungs.append(Rung(kept, sum(noise for _, noise in left), sum(shares[name] for name in kept)))
    return rungs


def _gains(left: list[tuple[frozenset[str], float]]) -> dict[frozenset[str], float]:
    """Returns the noise that goes with each tensor's layers, which includes that of tensors that only they round."""
    by_layer: dict[str, list[tuple[frozenset[str], float]]] = {}
    for layers, noise in left:
        by_layer.setdefault(min(layers), []).append((layers, noise))
    return {
        step: sum(noise for name in sorted(step) for layers, noise in by_layer.get(name, ()) if layers <= step)
        for step, _ in left
    }


def noise_avoided(sites: Sequence[Site], kept: Sequence[str]) -> dict[str, float]:
    """Returns each kept layer's share of the uniform variant's noise. Layers that share a tensor share its noise."""
    whole, avoided = sum(site.noise for site in sites) or 1, dict.fromkeys(kept, 0.0)
    for site in (site for site in sites if avoided.keys() >= set(site.layers)):
        for name in site.layers:
            avoided[name] += site.noise / len(site.layers) / whole
    return avoided
