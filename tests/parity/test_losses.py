"""Each loss, on outputs of its own, so that their gradients tell them apart."""

import pytest

from case import Case, model_file, module
from compare import assert_close, check_model
from program import Program

# y is [N,7], and t the labels.
CLASSIFYING = [
    "nn.CrossEntropyLoss(W)(y, t)",
    "F.cross_entropy(y, t.long(), W, ignore_index=2, label_smoothing=0.2)",
    "F.nll_loss(y.log_softmax(1), t.type(torch.LongTensor), ignore_index=3)",
    "F.cross_entropy(y, t.view(-1, 1).squeeze(1), size_average=False) / y.size(0)",
    "F.cross_entropy(y, F.one_hot(t, 7) * 0.9 + 0.1 / 7, W, label_smoothing=0.1)",
    "(lambda e: ((1 - torch.exp(-e)) ** 2 * e).mean())(F.cross_entropy(y, t, reduction='none'))",
    "-(y.log_softmax(-1).gather(1, t.unsqueeze(1))[:, 0] * W[t]).mean()",
    "F.kl_div(y, torch.zeros_like(y).scatter_(1, t[:, None], 0.5), reduction='batchmean')",
    "F.mse_loss(y, F.one_hot(t, 7).float())",
    "0.01 * model.fc.bias.norm() + model.shifts[9].abs().sum() + y.square().mean()",
    "F.binary_cross_entropy_with_logits(y * 60, F.one_hot(t, 7).float(), W, pos_weight=W) / 60",
    "F.binary_cross_entropy(y.sigmoid(), F.one_hot(t, 7).float(), W)",
]
REGRESSING = [
    "nn.MSELoss()(y, t.float().view(-1, 1))",
    "nn.L1Loss()(y.squeeze(), t.float())",
    "nn.SmoothL1Loss(beta=2)(y, t.unsqueeze(1).to(y.dtype))",
    "nn.HuberLoss(delta=1.5)(y, t.type_as(y).view_as(y))",
    "((y[:, 0] - t) ** 2).mean().sqrt()",
]


def linear(outputs, parts=1):
    layers = f"""
        self.fc = nn.Linear(12, {outputs * parts})
        self.shifts = nn.ParameterList(torch.rand({outputs}) for _ in range({parts}))
    """
    forward = "return self.fc(x.flatten(1)) + torch.cat(list(self.shifts))"
    return "W = torch.linspace(0.5, 2, 7)\n" + module(layers, forward)


def test_class_losses():
    terms = ", ".join(f"lambda y, t: {term}" for term in CLASSIFYING)
    total = f"lambda y, t: sum(f(part, t) for f, part in zip([{terms}], y.split(7, 1)))"
    case = Case(model_file(linear(7, len(CLASSIFYING)), 6, criterion=total), (1, 3, 4), 17)
    check_model(case)


def test_regression_losses():
    terms = " + ".join(f"{at + 1} * {term}" for at, term in enumerate(REGRESSING))
    source = model_file(linear(1), 6, lr=0.01, criterion=f"lambda y, t: {terms}")
    check_model(Case(source, (1, 3, 4), 17))


@pytest.mark.exhaustive
@pytest.mark.parametrize("loss", ["MSELoss", "BCEWithLogitsLoss"])
def test_labels_take_the_shape_of_a_single_output(loss):
    def trained(criterion):
        source = model_file(linear(1), 6, criterion=criterion)
        case = Case(source, (1, 3, 4), 17, classes=2)
        return case, Program(case).train().weights()

    _, found = trained(f"nn.{loss}()")
    case, wanted = trained(f"lambda y, t: nn.{loss}()(y, t.type_as(y).unsqueeze(1))")
    assert_close("weights", found, wanted, 1e-6)
    check_model(case)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "loss", ["nn.BCELoss()(y.sigmoid(), t)", "nn.BCEWithLogitsLoss(pos_weight=W[6])(y, t)"]
)
def test_binary_losses(loss):
    criterion = f"lambda y, t: (lambda t: {loss})(t.float().unsqueeze(1))"
    check_model(Case(model_file(linear(1), 6, criterion=criterion), (1, 3, 4), 17, classes=2))


@pytest.mark.exhaustive
def test_the_default_loss_takes_the_scores_among_several_results():
    def case(results, criterion):
        layers = "self.a, self.b = nn.Linear(12, 7), nn.Linear(7, 7)"
        forward = f"h = self.a(x.flatten(1)).tanh(); y = self.b(h); return {results}"
        return Case(model_file(module(layers, forward), 6, criterion=criterion), (1, 3, 4), 17)

    found = Program(case("h, y.softmax(1), y", "None")).train().weights()
    plain = case("y", "nn.CrossEntropyLoss()")
    assert_close("weights", found, Program(plain).train().weights(), 1e-6)
    check_model(plain)


SPLIT_AT_RANDOM = """
class Split(torch.autograd.Function):
    @staticmethod
    def forward(ctx, a, b):
        return (a + b) / 2

    @staticmethod
    def backward(ctx, gradient):
        share = torch.rand_like(gradient)
        return share * gradient, (1 - share) * gradient
"""


def test_the_gradients_of_a_function_share_its_random_numbers():
    net = module(
        "self.fc = nn.Linear(12, 7)", "y = self.fc(x.flatten(1)); return Split.apply(y, y)"
    )
    check_model(Case(model_file(SPLIT_AT_RANDOM + net, 6), (1, 3, 4), 17))
