"""From an exported program to the .pte and its ETRecord."""

from pathlib import Path
from typing import Any

import executorch.extension.pybindings.portable_lib
import executorch.kernels.quantized  # noqa: F401  Registers the quantized operators, after portable_lib.
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass

from fairlap.formats.companions import companion


def lower(program: Any, model: Path, *, delegate: bool) -> None:
    edge = to_edge_transform_and_lower(
        program,
        partitioner=[XnnpackPartitioner()] if delegate else [],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
        generate_etrecord=True,
    )
    # Without this pass, the file leaves out the values that a model's state starts from.
    config = ExecutorchBackendConfig(passes=[InitializedMutableBufferPass([""])])
    save(edge.to_executorch(config), model)


def save(lowered: Any, model: Path) -> None:
    with model.open("wb") as stream:
        lowered.write_to_file(stream)
    lowered.get_etrecord().save(str(companion(model, "etrecord")))
