import copy

import numpy as np
import pytest

import netsieve as ns

torch = pytest.importorskip("torch")
nn = torch.nn
X = np.random.default_rng(0).normal(size=(50, 4))


def randomised(*modules, dtype=torch.float64):
    model, generator = nn.Sequential(*modules).to(dtype), torch.Generator().manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5 if name.endswith("var") else -1, 1, generator=generator)
    return model


def outputs(model):
    rows = torch.tensor(X, dtype=next(model.parameters()).dtype)
    return copy.deepcopy(model).eval()(rows).detach().numpy()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 1e-5)])
@pytest.mark.parametrize(
    "activation",
    [
        *(nn.Tanh(), nn.ReLU(), nn.Sigmoid(), nn.SiLU(), nn.GELU(), nn.GELU("tanh"), nn.ELU(0.7)),
        *(nn.LeakyReLU(0.2), nn.PReLU(), nn.Softplus(), nn.Softplus(2), nn.Identity()),
    ],
    ids=str,
)
def test_any_arrangement_matches_evaluation_mode(activation, dtype, tolerance):
    model = randomised(
        *(nn.Flatten(), nn.BatchNorm1d(4), nn.BatchNorm1d(4), nn.Linear(4, 6, bias=False)),
        nn.Sequential(nn.BatchNorm1d(6), activation, nn.Dropout(), nn.Linear(6, 5)),
        *(nn.Linear(5, 3), activation, nn.BatchNorm1d(3, affine=False), activation),
        *(nn.Linear(3, 2), nn.BatchNorm1d(2)),
        dtype=dtype,
    )
    before = copy.deepcopy(model.state_dict())
    np.testing.assert_allclose(ns.as_network(model).predict(X), outputs(model), 0, tolerance)
    assert model.training
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_activations_may_come_first_and_last():
    model = randomised(nn.Tanh(), nn.Linear(4, 1), nn.Softplus(3), nn.Flatten(0))
    np.testing.assert_allclose(ns.as_network(model).predict(X), outputs(model), 0, 1e-9)


def test_a_final_link_or_classes_make_a_classifier():
    logits = randomised(nn.Linear(4, 3))
    expected = outputs(nn.Sequential(logits, nn.Softmax(1)))
    for link in (nn.Softmax(-1), nn.LogSoftmax(1), nn.Identity()):
        network = ns.as_network(nn.Sequential(logits, link), classes=list("cab"))
        np.testing.assert_allclose(network.predict_proba(X), expected)
        assert list(network.predict(X)) == ["cab"[code] for code in expected.argmax(axis=1)]
    binary = randomised(nn.Linear(4, 1), nn.Sigmoid())
    np.testing.assert_allclose(ns.as_network(binary).predict_proba(X)[:, 1:], outputs(binary))


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


@pytest.mark.parametrize(
    ("module", "named"),
    [
        (nn.LayerNorm(4), "LayerNorm"),
        (nn.ReLU6(), "ReLU6"),
        (Residual(nn.Tanh()), "Residual"),
        (nn.BatchNorm1d(4, track_running_stats=False), "track_running_stats"),
        (nn.Softplus(threshold=1), "Softplus"),
        (randomised(nn.PReLU(4), dtype=torch.float32), "PReLU"),
        (nn.Sigmoid(), "multilabel"),
        (nn.Softmax(0), "Softmax"),
        (nn.Sequential(nn.Softmax(1), nn.Linear(4, 1)), "Softmax"),
        (nn.Flatten(0), "Flatten"),
        (nn.Linear(3, 1), "cannot be multiplied"),
    ],
)
def test_what_a_network_cannot_express_is_refused_by_name(module, named):
    with pytest.raises((TypeError, ValueError), match=named):
        ns.as_network(nn.Sequential(nn.Linear(4, 4), module))
