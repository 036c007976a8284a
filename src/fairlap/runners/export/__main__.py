"""Reads jobs from stdin, and ends when stdin does: the export never outlives its host."""

import gc
import os
import shutil
import signal
import sys
import threading
import traceback
from pathlib import Path

import msgspec

from fairlap.errors import InputError
from fairlap.exporting.job import (
    ExportDone,
    ExportEnded,
    ExportEvent,
    ExportFailed,
    ExportJob,
    ExportRefused,
    ExportStep,
    Send,
)
from fairlap.runners.export.forking import fork_for, wait_for


def export(job: ExportJob, send: Send) -> ExportDone:
    """Writes the job's files in the way that suits its source, and returns what was made."""
    # Each import takes seconds, so it waits until the source is known to need it.
    send(ExportStep("Loading the model"))
    import torch

    from fairlap.runners.export import source

    if job.task != "export":
        from fairlap.runners.export import survey

        with torch.no_grad():
            return survey.answer(job, send)
    if config := source.language_model_config(job):
        from fairlap.runners.export import text_model

        with torch.no_grad():
            return text_model.export(job, config, send)
    job.check_options_for(None if job.quantize == "none" else job.quantize, calibrated=bool(job.calibration))
    subject = source.load_source(job, send)
    from fairlap.runners.export import graph_model, parts

    with torch.no_grad():
        if subject.feeder and not job.part:
            return parts.export(job, subject, send)
        return graph_model.export(job, subject, send)


def describe(error: BaseException) -> str:
    """Returns an error's first lines, and the last place in code that is neither fairlap's nor a library's."""
    while str(error).startswith("An error occurred when running") and error.__cause__:  # Names only a compiler pass.
        error = error.__cause__
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    text = f"{type(error).__name__}: {' '.join(lines[:2])[:400]}".rstrip(": ")
    libraries = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[2]), "<")
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(libraries)]
    return f"{text}\n  at {frames[-1].filename}:{frames[-1].lineno}: {frames[-1].line}" if frames else text


def remove_files(job: ExportJob | None) -> None:
    """Removes the job's folders for a host that was killed. Any other would have ended this process first."""
    for folder in filter(None, (job.folder, job.conversions) if job else ()):
        shutil.rmtree(folder, ignore_errors=True)


def end_with_host(channel: int, job: ExportJob) -> None:
    """Waits for the host to close the channel, and then removes the job's folders and ends the export."""
    os.read(channel, 1)
    remove_files(job)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    gc.set_threshold(100_000)  # At the usual rate, collecting takes a tenth of an export.
    jobs = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # Libraries and users' code print to stdout, so the events take it for themselves.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(event: ExportEvent) -> None:
        channel.write(msgspec.json.encode(event) + b"\n")
        channel.flush()

    job = None
    while line := jobs.readline():
        job = msgspec.json.decode(line, type=ExportJob)
        try:
            if job.conversions and (copy := fork_for(job)):
                send(ExportEnded(wait_for(copy)))
                continue
            threading.Thread(target=end_with_host, args=(jobs.fileno(), job), daemon=True).start()
            send(export(job, send))
        except InputError as error:
            send(ExportRefused(str(error)))
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            send(ExportFailed(describe(error)))
        os._exit(0)  # Python's own exit takes a second, and would wait for the threads of the user's code.
    remove_files(job)


if __name__ == "__main__":
    main()
