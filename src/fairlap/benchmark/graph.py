"""`profile --graph`: gathers a model's nodes, its profile and its table of layers into Model Explorer's files."""

import shlex
import sys
from contextlib import suppress
from pathlib import Path

from fairlap.errors import InputError
from fairlap.layers.stored import Layer
from fairlap.layers.tables import read_layers
from fairlap.profiling.files import in_order
from fairlap.profiling.model_explorer import GRAPH, overlay_paths, render_graph
from fairlap.reports import Report
from fairlap.runtimes import runtime_for
from fairlap.runtimes.target import Target
from fairlap.spec.options import Spec
from fairlap.view.escaping import plain


def check_graph(spec: Spec, path: Path) -> None:
    """Refuses, before anything is measured, a graph that could not be written."""
    if path.suffix != ".json":
        raise InputError(f"Model Explorer knows a graph by its ending. Give --graph {path.stem or 'graph'}.json.")
    if "," in str(path):
        raise InputError(f"Model Explorer would take {path} for several files. Give --graph a path without a comma.")
    if not runtime_for(spec.models[0]).read_nodes:
        raise InputError(f"fairlap can't read the graph of {spec.models[0]}. Leave out --graph.")
    for file in (path, *overlay_paths(path).values()):
        GRAPH.check(file, [*spec.models, spec.etrecord, spec.etdump, spec.save, spec.csv, spec.trace])


def write_graph(spec: Spec, path: Path, report: Report) -> None:
    """Writes a graph for each traced case, and removes an earlier overlay that has no successor."""
    target = Target(spec.models[0], spec)
    read = runtime_for(target.model).read_nodes
    assert read
    cases = [(case, read(target, case.method or "", in_order(case))) for case in report.cases if case.operators]
    layers: list[Layer] = []
    with suppress(InputError):  # Only a quantized export has them.
        layers = read_layers(target.model).layers
    files = render_graph(path, cases, layers)
    for file, data in files.items():
        if data:
            GRAPH.write(file, data)
        elif file.is_file() and GRAPH.recognises(file):
            file.unlink()
    # The viewer shows the last overlay first.
    overlays = ",".join(str(file) for file in reversed(overlay_paths(path).values()) if files[file])
    command = shlex.join(["model-explorer", str(path), "--node_data_paths", overlays])
    print(f"Graph: {plain(command)}", file=sys.stderr)
