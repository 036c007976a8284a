"""`profile --graph`: gathers a model's nodes, its profile and its table of layers into Model Explorer's files."""

import shlex
import sys
from pathlib import Path

from fairlap.errors import InputError
from fairlap.layers.tables import read_layers
from fairlap.profiling.files import in_order
from fairlap.profiling.model_explorer import GRAPH, ModuleNoise, overlay_paths, render_graph
from fairlap.reports import Report
from fairlap.runtimes import runtime_for
from fairlap.runtimes.nodes import places_of_unique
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
    files = render_graph(path, cases, _noise_by_module(target.model))
    for file, data in files.items():
        if data:
            GRAPH.write(file, data)
        elif file.is_file() and GRAPH.recognises(file):
            file.unlink()
    # The viewer shows the last overlay first.
    overlays = ",".join(str(file) for file in reversed(overlay_paths(path).values()) if files[file])
    command = shlex.join(["model-explorer", str(path), "--node_data_paths", overlays])
    print(f"Graph: {plain(command)}", file=sys.stderr)


def _noise_by_module(model: Path) -> dict[str, ModuleNoise]:
    """Which call of a module a node belongs to isn't known, so a module that is called twice is left out."""
    try:
        layers = read_layers(model).layers
    except InputError:  # Only a quantized export has the table.
        return {}
    once = places_of_unique([layer.module for layer in layers])
    return {each.module: ModuleNoise(each.own_sqnr_db, each.sqnr_db) for each in layers if each.module in once}
