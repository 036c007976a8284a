"""A small classifier of which int8 ruins one layer and no other, with labelled samples for it."""

import numpy as np

CLASSES = 5


def samples(count, side=16, seed=1):
    """Returns pictures that are a class's colour and texture under noise, and their classes."""
    looks, random = np.random.default_rng(0).normal(size=(CLASSES, 3, 2, 2)), np.random.default_rng(seed)
    labels = random.integers(CLASSES, size=count)
    pictures = np.tile(looks[labels], (1, 1, side // 2, side // 2)) + random.normal(size=(count, 3, side, side))
    return pictures.astype(np.float32), labels


def network(ruined, depth=6, width=32, side=16, by="weights"):
    """Returns the model and its example. `layers.N`, for N = `ruined`, is the layer that must stay in float.

    By `weights`, it has huge weights for a channel that is always 0, beside which its others round to nothing.
    By `activations`, one of its output channels is huge, and the next layer, which must stay too, scales that back.
    """
    import torch
    from torch import nn

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList(nn.Conv2d(width if i else 3, width, 3, padding=1) for i in range(depth))
            self.head = nn.Linear(width, CLASSES)

        def features(self, x):
            for layer in self.layers:
                x = torch.relu(layer(x))
            return nn.functional.adaptive_avg_pool2d(x, 1).flatten(1)

        def forward(self, x):
            return self.head(self.features(x))

    torch.manual_seed(0)
    model = Network().eval().requires_grad_(False)
    for layer in model.layers:
        nn.init.kaiming_normal_(layer.weight)
    for layer in model.layers[1:]:  # Each passes its input on, or deep features would be too alike to survive any int8.
        layer.weight.mul_(0.2).add_(nn.init.dirac_(torch.empty_like(layer.weight)))
    if ruined is not None and by == "weights":
        model.layers[ruined - 1].weight[0], model.layers[ruined - 1].bias[0] = 0, -1
        model.layers[ruined].weight[:, 0] = 1000
    elif ruined is not None:
        model.layers[ruined].weight[:4] *= 3000
        model.layers[ruined].bias[:4] *= 3000
        model.layers[ruined + 1].weight[:, :4] /= 3000
    pictures, labels = map(torch.from_numpy, samples(60, side, seed=2))
    features = model.features(pictures).double()
    centred = features - features.mean(0)
    ridge = 0.02 * centred.square().sum() * torch.eye(width)
    head = torch.linalg.solve(centred.T @ centred + ridge, centred.T @ nn.functional.one_hot(labels).double())
    model.head.weight.copy_(head.T)
    model.head.bias.copy_(-features.mean(0) @ head)
    return model, (pictures[:1],)
