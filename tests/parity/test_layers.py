"""Every op, forward and backward, on shapes that fit no vector or tile."""

import pytest

from case import Case, classifier, model_file, module
from compare import check_parity

# name: (input shape, batch size, layers before the head)
STACKS = {
    "conv_geometry": (
        (1, 23, 19),
        5,
        """nn.Conv2d(1, 5, (2, 3), padding=(1, 0)), nn.ReLU(),
        nn.Conv2d(5, 19, 3, stride=2, padding=2, dilation=2, bias=False), nn.ReLU(),
        nn.Conv2d(19, 9, (4, 1), stride=(1, 3), padding=(0, 1), dilation=(2, 1)),
        nn.Conv2d(9, 33, 1)""",
    ),
    # The strides leave pixels that no window reaches.
    "conv_unreached_pixels": (
        (1, 32, 32),
        3,
        """nn.Conv2d(1, 3, 1), nn.Conv2d(3, 8, 5, stride=2), nn.ReLU(inplace=True),
        nn.Conv2d(8, 17, 2, stride=3), nn.Conv2d(17, 4, 1, stride=2)""",
    ),
    "conv_colour": (
        (3, 11, 14),
        7,
        """nn.Conv2d(3, 10, 7, stride=2, padding=3), nn.ReLU(), nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(10, 12, (3, 4))""",
    ),
    "winograd": (
        (1, 17, 14),
        5,
        """nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 37, 3, padding="same"),
        nn.ReLU(), nn.Conv2d(37, 21, 3, bias=False), nn.Conv2d(21, 32, 3, padding=(2, 0))""",
    ),
    "winograd_pooled": (
        (1, 29, 27),
        4,
        """nn.Conv2d(1, 19, 3), nn.ReLU(), nn.Conv2d(19, 35, 3), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(35, 70, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()""",
    ),
    "conv_pooled": (
        (1, 33, 29),
        5,
        """nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d((2, 3)),
        nn.Conv2d(6, 16, (3, 2), stride=(2, 1), padding=1, dilation=(1, 2)), nn.MaxPool2d(2),
        nn.Conv2d(16, 24, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 1)""",
    ),
    "pools": (
        (1, 26, 31),
        5,
        """nn.MaxPool2d(2, 1), nn.Conv2d(1, 11, 2), nn.MaxPool2d(3, 2, 1), nn.MaxPool2d(2, 3),
        nn.Conv2d(11, 5, 1), nn.MaxPool2d((3, 2), (1, 2), (1, 1)), nn.MaxPool2d(2, 1, 1, (2, 1))""",
    ),
    "batch_of_one": (
        (1, 12, 13),
        1,
        """nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Conv2d(16, 16, 3), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(256, 9), nn.ReLU()""",
    ),
    "linear_wide": (
        (1, 37, 41),
        131,
        "nn.Flatten(), nn.Linear(1517, 531), nn.ReLU(), nn.Linear(531, 1030, bias=False)",
    ),
    "linear_narrow": (
        (1, 1, 3),
        13,
        "nn.Flatten(), nn.Linear(3, 17), nn.ReLU(), nn.Linear(17, 1), nn.Linear(1, 2)",
    ),
}

# name: (input shape, layers, forward)
MODULES = {
    "softmax": (
        (1, 5, 7),
        """
        self.conv = nn.Conv2d(1, 6, 2)
        self.a = nn.Linear(144, 21)
        self.b = nn.Linear(21, 3)
        self.c = nn.Linear(3, 7)
        self.softmax = nn.Softmax(dim=-1)
        """,
        """
        x = F.softmax(self.conv(x), dim=1).flatten(1)
        x = self.softmax(self.a(x) * 4) * 8
        return F.log_softmax(self.c(self.b(x).log_softmax(1)), dim=1)
        """,
    ),
    "arithmetic": (
        (1, 6, 5),
        """
        self.a = nn.Linear(30, 19)
        self.b = nn.Linear(30, 19)
        self.gate = nn.Linear(30, 1)
        self.gain = nn.Parameter(torch.ones(1))
        self.shift = nn.Parameter(torch.zeros(6, 1))
        self.head = nn.Linear(19, 7)
        """,
        """
        x = (x * 2 - 0.5 + self.shift).view(x.size(0), -1)
        a, b = self.a(x), self.b(x)
        y = a * a - b / (a * a + 2) + (1 - b) * self.gate(x)
        y += a * self.gain
        return self.head(-y / 3 + 2 / (F.relu(b) + 1))
        """,
    ),
    "reshapes": (
        (1, 6, 10),
        """
        self.rows = nn.Linear(10, 12)
        self.spread = nn.Linear(72, 60)
        self.conv = nn.Conv2d(3, 4, 2)
        self.again = nn.Conv2d(2, 5, 3)
        self.head = nn.Linear(40, 7)
        """,
        """
        x = self.spread(torch.relu(self.rows(x)).flatten(1))
        x = self.conv(x.view(-1, 3, 4, 5))
        x = self.again(x.reshape(x.shape[0], 2, 6, 4))
        return self.head(torch.flatten(x, 1))
        """,
    ),
    "shared_layers": (
        (1, 9, 8),
        """
        self.stem = nn.Conv2d(1, 16, 2)
        self.conv = nn.Conv2d(16, 16, 3, padding=1)
        self.squeeze = nn.Linear(192, 13)
        self.twice = nn.Linear(13, 13)
        self.tied = nn.Linear(13, 13)
        self.tied.weight = self.twice.weight
        self.head = nn.Linear(13, 7)
        """,
        """
        x = self.stem(x)
        y = self.conv(x + F.relu(self.conv(x)))
        x = self.squeeze((F.max_pool2d(y, 2) + F.max_pool2d(y * x, 2)).flatten(1))
        return self.head(self.tied(self.twice(F.relu(self.twice(x)))) + x)
        """,
    ),
    "frozen_layers": (
        (1, 7, 7),
        """
        self.stem = nn.Conv2d(1, 4, 2)
        self.conv = nn.Conv2d(4, 6, 3)
        self.middle = nn.Linear(96, 11)
        self.unused = nn.Linear(3, 3)
        self.head = nn.Linear(11, 7)
        for parameter in self.stem.parameters():
            parameter.requires_grad = False
        self.middle.weight.requires_grad = False
        self.head.bias.requires_grad = False
        """,
        """
        x = F.relu(self.conv(F.relu(self.stem(x))))
        return self.head(F.relu(self.middle(x.flatten(1))))
        """,
    ),
}


@pytest.mark.parametrize("name", STACKS)
def test_stack(name, fuse):
    shape, batch, layers = STACKS[name]
    samples = 3 * batch + 2  # the last batch has fewer rows than threads
    source = model_file(classifier(shape, layers), batch)
    if shape[0] == 3:
        source = source.replace("(0.4,), (0.3,)", "(0.4, 0.6, 0.1), (0.3, 0.2, 0.5)")
    check_parity(Case(source, shape, samples), fuse)


@pytest.mark.parametrize("name", MODULES)
def test_module(name, fuse):
    shape, layers, forward = MODULES[name]
    # Decay shows whether a parameter with no gradient is left alone.
    optimizer = "optim.SGD(model.parameters(), lr=lr, momentum=0.5, weight_decay=1e-3)"
    check_parity(Case(model_file(module(layers, forward), 6, optimizer), shape, 19), fuse)
