"""Readers and writers of the file formats that belong to no one runtime.

flatbuffer.py and protobuf.py are what the runtimes read their models with. tensors.py handles .npy, .npz and
.safetensors, tables/ reads data sets, and sniff.py says what a file really is when it isn't what was asked for.
"""
