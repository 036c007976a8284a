"""`history` over 5,000 real records, beside a bare loop that only unzips and parses their headers with json."""

import os
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from timing import measure, median_of

from fairlap.record import store

BARE = """
import json, pathlib, sys, zipfile
for path in pathlib.Path(sys.argv[1]).iterdir():
    json.loads(zipfile.ZipFile(path).read("header.json"))
"""


with tempfile.TemporaryDirectory() as scratch:
    folder, example = Path(scratch, "records"), Path(__file__).parents[1] / "examples/convnet.pte"
    measure(sys.executable, "-m", "fairlap", "run", example, "--save", f"{scratch}/one")
    record = store.load(Path(scratch, "one"))  # Without its arrays, which `history` never reads.
    os.fsync = lambda descriptor: None  # These needn't outlast a power cut.
    for index in range(5000):
        record.header.created += timedelta(hours=1)
        record.header.cases[0].files[0].path = f"model-{index % 10}.pte"
        store.save(record, folder / f"{index}.fairlap")
    ours = median_of(5, sys.executable, "-m", "fairlap", "history", folder).seconds
    bare = median_of(5, sys.executable, "-c", BARE, folder).seconds
    launches = len(record.header.cases[0].launches)
    print(f"5,000 records of {launches} launches: {ours:.2f} s, {ours / bare:.2f} times the bare loop's {bare:.2f} s")
