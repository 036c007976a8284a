"""Spares lowering the passes that have nothing to do.

XNNPACK runs 18 passes on each partition, and most of them trace it again whether or not they changed it. Two first
export example models to get their patterns, which takes seconds.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from executorch.backends.xnnpack import xnnpack_preprocess
from executorch.backends.xnnpack._passes import XNNPACKPassManager

# A pass can change a partition only if an operator's name has one of these words. One that isn't listed always runs.
_NEEDS = {
    "Conv1dUnsqueezePass": ("convolution",),
    "ConvertToSDPAPass": ("logical_not",),
    "ConvertToUpsampleBilinear2d": ("index",),
    "DecomposeBatchNorm": ("batch_norm",),
    "DecomposeConcatenate": ("cat",),
    "FuseActivationPass": ("relu", "hardtanh", "clamp"),
    "FuseBatchNormPass": ("batch_norm",),
    "InsertPadQDQPass": ("pad",),
    "PReLUReshapePass": ("prelu",),
    "RemoveGetItemPass": ("getitem",),
}


class _NeededPasses(XNNPACKPassManager):  # type: ignore[misc]
    def transform(self) -> Any:
        program = self.exported_program
        for each in self.passes:
            ops = " ".join(getattr(node.target, "__name__", "") for node in program.graph.nodes)
            if any(word in ops for word in _NEEDS.get(each.__name__, ("",))):
                program = XNNPACKPassManager(program, [each]).transform()
        return program


@contextmanager
def only_needed_passes() -> Iterator[None]:
    """Makes XNNPACK's backend skip those passes, for which it has no option. The file comes out the same."""
    with mock.patch.object(xnnpack_preprocess, "XNNPACKPassManager", _NeededPasses):
        yield
