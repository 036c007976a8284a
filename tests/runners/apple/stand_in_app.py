"""Stands in for the app's Swift: it starts the real core, and lends it the wheel's text runner."""

import codecs
import json
import marshal
import os
import sys
from ctypes import CDLL, CFUNCTYPE, Structure, byref, c_char_p, c_double, c_int, c_void_p
from pathlib import Path

PHONE = Path(os.environ["PHONE"])
SCRIPT = marshal.loads((PHONE / "script").read_bytes())
Load = CFUNCTYPE(c_int, c_void_p, c_char_p, c_char_p)
Generate = CFUNCTYPE(c_int, c_void_p, c_char_p, c_int, c_double, c_void_p)


class TextRunner(Structure):
    _fields_ = (("context", c_void_p), ("load", Load), ("generate", Generate))


def text_runner():
    from fairlap.runners.python import executorch_bindings

    executorch_bindings.start_runtime(1)
    module, runners = executorch_bindings.text_runner_module(), []

    def load(_, model, tokenizer):
        try:
            runners.append(module.TextLLMRunner(model.decode(), tokenizer.decode()))
        except RuntimeError:
            return -1
        return 0

    def generate(_, prompt, count, temperature, tokens):
        config = module.GenerationConfig(echo=False, max_new_tokens=count, temperature=temperature)

        def add(piece):
            core.fairlap_add_token(c_void_p(tokens), piece.encode(errors="surrogateescape"))

        runners[0].reset()
        try:
            runners[0].generate(prompt.decode(), config, add)
        except RuntimeError:
            return 18
        return 0

    codecs.register_error("strict", codecs.lookup_error("surrogateescape"))  # A token can be part of a character.
    return TextRunner(None, Load(load), Generate(generate))


@CFUNCTYPE(c_void_p)
def phone():
    return libc.strdup(json.dumps(SCRIPT["phone"]).encode())


text = text_runner() if "FAIRLAP_TEXT" in os.environ else None
core, libc = CDLL(SCRIPT["core"]), CDLL(None)
core.fairlap_open.restype = libc.strdup.restype = c_void_p
session = c_void_p(core.fairlap_open(text and byref(text)))
folder, name = bytes(PHONE / "Library/Caches/fairlap"), os.environ["FAIRLAP_LAUNCH"].encode()
sys.exit(SCRIPT.get("exit") or core.fairlap_serve(session, folder, name, phone))
