"""What the words of an export's report mean."""

from fairlap.catalog.entry import Entry

ENTRIES = [
    Entry(
        "layers",
        "term",
        "Per-module table",
        "The signal-to-noise ratio of a quantized model against its float original after each module, on the "
        "export's example input. Each row includes the noise of every layer before it.",
        "The values are PyTorch's simulation of the quantized model, not the runtime's. A row is the last operator "
        "that a module runs itself, so a block's row is its residual add. A batch norm counts as part of its "
        "convolution. Where XNNPACK fuses a convolution and its ReLU, the first row holds the rounding of the "
        "weights and the second that of the output. A dash is no noise, or no ratio to take.",
        unit="dB",
        shown_as=("after",),
    ),
    Entry(
        "own_sqnr_db",
        "statistic",
        "Own noise",
        "A module's signal-to-noise ratio when it is given the float model's values as its inputs. It holds "
        "only the rounding of that module's weights and output, so the lowest one names the layer to look at.",
        "Later layers may amplify or absorb that noise.",
        unit="dB",
        shown_as=("own",),
    ),
    Entry(
        "first_fall",
        "term",
        "First fall",
        "The first module after which the signal-to-noise ratio is under 20 dB: noise of a tenth of the "
        "signal's amplitude.",
        "A deep model can fall this far by many small steps, and still give good outputs.",
    ),
    Entry(
        "uncalibrated",
        "warning",
        "Not calibrated",
        "Static int8 fixes the range of each activation from samples. With only the example, the model's speed "
        "is right, but other inputs are clipped, and its agreement on that same example flatters it.",
        advice="Before you judge its accuracy, export it with --data and a few dozen real samples.",
    ),
    Entry(
        "quantization-hurt",
        "warning",
        "Quantization hurt",
        "A quantized export is further from the float model than the tolerance, and the loss comes from "
        "quantization, not from the export. For ExecuTorch, PyTorch's simulation is about as far: at most 6 dB "
        "better. For the other formats, the converted model was right before it was quantized.",
        "A language model is judged on text instead: it gets this warning at a KL divergence of over 0.2.",
        advice="The export itself is sound. Judge it on your own task, or keep more precision with --keep-float "
        "or another --quantize.",
    ),
    Entry(
        "lowering-unproven",
        "warning",
        "Lowering unproven",
        "A quantized export is further from the float model than the tolerance, and over 6 dB further than PyTorch's "
        "simulation of it. In an output of a few values, such as two logits, that often happens by chance.",
        "The export is refused only where the gap is also over 80 dB divided by the number of values, or over 40 dB.",
        advice="In so few values that is often chance, so this shows neither a sound export nor a faulty one. Score "
        "it against the float model with `fairlap eval`.",
    ),
]
