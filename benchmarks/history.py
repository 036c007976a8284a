"""`history` over 5,000 real records, beside a bare loop that only unzips and parses their headers with json."""

import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from fairlap.record import store

BARE = """
import json, pathlib, sys, zipfile
for path in pathlib.Path(sys.argv[1]).iterdir():
    json.loads(zipfile.ZipFile(path).read("header.json"))
"""


def seconds(*command: object) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - began


with tempfile.TemporaryDirectory() as scratch:
    folder, example = Path(scratch, "records"), Path(__file__).parents[1] / "examples/convnet.pte"
    seconds("-m", "fairlap", "run", example, "--save", f"{scratch}/one")
    record = store.load(Path(scratch, "one"))  # Without its arrays, which `history` never reads.
    for index in range(5000):
        record.header.created += timedelta(hours=1)
        record.header.cases[0].files[0].path = f"model-{index % 10}.pte"
        store.save(record, folder / f"{index}.fairlap")
    ours = min(seconds("-m", "fairlap", "history", folder) for _ in range(3))
    bare = min(seconds("-c", BARE, folder) for _ in range(3))
    launches = len(record.header.cases[0].launches)
    print(f"5,000 records of {launches} launches: {ours:.2f} s, {ours / bare:.2f} times the bare loop's {bare:.2f} s")
