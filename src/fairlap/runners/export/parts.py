"""Exports an encoder-decoder whole: each part as any other model, in one process."""

from pathlib import Path

from msgspec.structs import replace

from fairlap.errors import InputError
from fairlap.exporting.job import DECODER, ExportDone, ExportJob, ExportNotice, Send
from fairlap.runners.export import graph_model
from fairlap.runners.export.subject import SourceModel


def export(job: ExportJob, decoder: SourceModel, send: Send) -> ExportDone:
    """Returns what was made of the encoder, with what was made of the decoder inside it."""
    assert decoder.feeder
    if job.keep_float:
        raise InputError(
            f"--keep-float names the layers of one model. Export {job.source}:encoder and {job.source}:decoder apart."
        )
    send(ExportNotice("An encoder-decoder becomes two models: the encoder, and one step of the decoder."))
    done = graph_model.export(job.for_part("encoder"), decoder.feeder.model, send)
    folder = Path(job.folder, DECODER)
    folder.mkdir()
    done.decoder = graph_model.export(replace(job.for_part("decoder"), folder=str(folder)), decoder, send)
    done.tokens = [int(token) for token, *_ in reversed(decoder.feeder.steps(decoder.feeder.model.example))]
    return done
