"""`python tests/exporting/conversions.py FOLDER` exports small models to every format, and keeps the reports.

Importing a converter takes longer than converting, so each format's variants share one exporting process. It runs
in the Python that `fairlap export` would start.
"""

import contextlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from fairlap.errors import InputError
from fairlap.exporting.command import export
from fairlap.exporting.litert_environment import install_litert, litert_python

NETWORKS = Path(__file__).resolve().with_name("networks.py")
KEPT = ["second", "third"]
VARIANTS = {
    "float": ("pictures", {}),
    "int8": ("pictures", {"quantize": "int8", "data": "pictures.npy"}),
    "mixed": ("pictures", {"quantize": "int8", "data": "pictures.npy", "keep_float": KEPT}),
    "fp16": ("pictures", {"quantize": "fp16", "keep_float": KEPT}),
    "text": ("text", {"quantize": "int8-dynamic", "keep_float": "*.up", "rewrites": "slice-early"}),
}
OWN = {
    "executorch": {"full": ("pictures", {"quantize": "int8", "etrecord": True, "name": "full"})},
    "onnx": {
        "fused": ("text", {"rewrites": "fuse", "dynamic": "1=24"}),
        "static": ("text", {"quantize": "int8"}),
        "lone": (
            "pictures",
            {"quantize": "int8", "data": "pictures.npy", "keep_float": KEPT[0], "name": "lone", "tolerance": "off"},
        ),
    },
    "litert": {},
}


def export_all(to):
    from fairlap.runners.export.__main__ import export as export_here

    def run_exporter(job, progress, notify):
        with contextlib.redirect_stdout(None):
            return export_here(job, lambda event: None)

    command = "fairlap.exporting.command"
    with mock.patch(f"{command}.run_exporter", run_exporter), mock.patch(f"{command}.litert_python"):
        for label, (function, options) in (VARIANTS | OWN[to]).items():
            try:
                report = export(f"{NETWORKS}:{function}", to, to=to, **options).to_json()
            except InputError as error:
                report = json.dumps({"error": str(error)})
            Path(f"{to}-{label}.json").write_text(report)
        if to == "executorch":
            with mock.patch.dict("fairlap.runners.export.xnnpack_passes._NEEDS", clear=True):
                for function, options in (VARIANTS["mixed"], VARIANTS["text"]):
                    export(f"{NETWORKS}:{function}", "every-pass", **options)


def main(folder):
    import numpy as np

    os.chdir(folder)
    os.environ["OMP_NUM_THREADS"] = "1"
    np.save("pictures.npy", np.random.default_rng(0).normal(size=(16, 3, 12, 12)).astype(np.float32))
    install_litert()
    pythons = {"litert": litert_python(), "executorch": sys.executable, "onnx": sys.executable}
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda to: subprocess.run([pythons[to], __file__, folder, to], check=True), pythons))
        # The real exporting processes, two at once and into one folder.
        options = [{"to": "onnx", "name": "m"}, {"to": "litert", "name": "n"}]
        list(pool.map(lambda each: export(f"{NETWORKS}:pictures", "together", **each), options))


export_all(sys.argv[2]) if sys.argv[2:] else main(sys.argv[1])
