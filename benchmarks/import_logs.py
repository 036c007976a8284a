"""Times `fairlap import` on 100 MB logs, against a Python loop that only reads their lines.

Run from the checkout: python benchmarks/import_logs.py
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import measure

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "importing"))
import tool_logs

SIZE = 100_000_000
NOISE = "01-02 03:04:05.678  1234  1240 I ActivityManager: Start proc 4321:org.example/u0a1 for {service}\n"
PEER = "import sys\nfor line in open(sys.argv[1], encoding=sys.argv[2]): 'Observer' in line"
TARGET = 60  # Times the peer, which takes about 0.2 s.


def logs():
    """Each log's name, encoding, text that repeats, end, and the number of cases in it."""
    generation = tool_logs.CLEAN["text runner"]
    yield "logcat, one result", "utf-8", NOISE, generation, 1
    yield "the same in UTF-16, coloured", "utf-16", f"\x1b[32m{NOISE[:-1]}\x1b[0m\r\n", generation, 1
    yield "logcat, a result of each tool", "utf-8", NOISE, "".join(tool_logs.CLEAN.values()), 24
    yield "only text-runner results", "utf-8", generation, "", 1
    yield "only FAI-PEP samples", "utf-8", tool_logs.observer("NET", "1500.25"), "", 1
    yield "only LiteRT results", "utf-8", tool_logs.CLEAN["litert"], "", 1
    yield (
        "one ONNX Runtime profile",
        "utf-8",
        tool_logs.onnx_profile(*tool_logs.onnx_run(0))[2:-3] + ",\n",
        "",
        1,
    )


def main():
    worst = 0
    for name, encoding, repeated, end, cases in logs():
        with tempfile.TemporaryDirectory() as folder:
            log, record = Path(folder, "big.log"), Path(folder, "big.fairlap")
            with log.open("w", encoding=encoding, newline="") as stream:
                while stream.tell() < SIZE:
                    stream.write(repeated * 100)
                stream.write(end)
            peer = min(measure(sys.executable, "-c", PEER, log, encoding).seconds for _ in range(3))
            seconds, memory, output = measure(
                sys.executable, "-m", "fairlap", "import", log, "--json", "--save", record
            )
        assert len(json.loads(output)["cases"]) == cases
        worst = max(worst, seconds / peer)
        print(f"{name:32}{seconds:5.1f} s {seconds / peer:4.0f}× reading its lines {memory / 1e6:5.0f} MB")
    sys.exit(f"Over the target of {TARGET}×" if worst > TARGET else 0)


if __name__ == "__main__":
    main()
