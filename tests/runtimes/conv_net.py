"""One small network for all three runtimes. `python conv_net.py FOLDER` exports it for ExecuTorch."""

import sys
from pathlib import Path

import numpy as np

_random = np.random.default_rng(0)
KERNEL, BIAS, DENSE, IMAGE = (
    _random.normal(0, 0.3, shape).astype(np.float32) for shape in ((8, 3, 3, 3), (8,), (10, 8), (1, 3, 10, 10))
)


def expected(image):
    """The scores and the features, in NCHW. The features have as many channels as rows and columns."""
    patches = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(2, 3))
    features = np.maximum(np.einsum("nchwij,ocij->nohw", patches, KERNEL) + BIAS[:, None, None], 0)
    return features.mean((2, 3)) @ DENSE.T, np.ascontiguousarray(features)


def export(folder):
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.dense = torch.nn.Conv2d(3, 8, 3), torch.nn.Linear(8, 10, bias=False)

        def forward(self, image):
            features = self.conv(image).relu()
            return self.dense(features.mean((2, 3))), features

    net = Net().eval()
    weights = {"conv.weight": KERNEL, "conv.bias": BIAS, "dense.weight": DENSE}
    net.load_state_dict({name: torch.from_numpy(values) for name, values in weights.items()})
    program = torch.export.export(net, (torch.from_numpy(IMAGE),))
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    (folder / "net.pte").write_bytes(lowered.to_executorch().buffer)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
