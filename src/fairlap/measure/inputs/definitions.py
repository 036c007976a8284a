from fairlap.catalog.entry import Entry

ENTRIES = [
    Entry(
        "made-up-work",
        "warning",
        "Made-up inputs decide the work",
        "The values of an input set a size, a branch or the turns of a loop in the model, and those values were "
        "generated. On real inputs the model may do far more or far less.",
        "It is read from the graph, and so it can't see into a custom operator or a closed delegate.",
        advice="Give real inputs with `--input`.",
        leads=True,
        of_inputs=True,
    ),
    Entry(
        "assumed-sizes",
        "warning",
        "Sizes were assumed",
        "The model leaves the size of an input open, and nothing gave one. The figures hold for the size chosen.",
        "A batch of one is not warned of.",
        advice="For other sizes, give `--input` a file, or a generator with a shape after `@`.",
        of_inputs=True,
    ),
    Entry(
        "samples-uneven",
        "warning",
        "One of unlike samples was timed",
        "Only a folder's first sample is timed, and the others take more or less work: their shapes differ, or values "
        "that decide the work do.",
        advice="To time another sample, give its file to `--input`.",
        of_inputs=True,
    ),
    Entry(
        "samples-skipped",
        "warning",
        "Not all of a folder was used",
        "A folder of samples also holds subfolders, or files that are no tensors.",
        advice="Put each sample straight into the folder, as a .npy, .npz, .safetensors or .bin file.",
        of_inputs=True,
    ),
    Entry(
        "samples-unmatched",
        "warning",
        "Samples are paired by order alone",
        "Folders of samples advance together in the order of their files' names, and those names don't correspond.",
        advice="Give the files of one sample the same name, or the same number, in every folder.",
        of_inputs=True,
    ),
]
