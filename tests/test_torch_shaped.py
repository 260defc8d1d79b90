"""`released/` holds what version 0.1.0 saved: a shaped model, its state dict, and some of its inputs and outputs."""

import io
from pathlib import Path

import pytest

from eftsym.activation.reading import read_formula

torch = pytest.importorskip("torch")
adapter = pytest.importorskip("eftsym.torch")
nn = torch.nn

NAMES = ("input_scale", "input_shift", "output_shift", "output_scale")
PRECISIONS = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])


def released(dtype):
    path = Path(__file__).with_name("released") / f"shaped-{str(dtype).removeprefix('torch.')}.pt"
    return torch.load(path, weights_only=False)


def shaped(dtype=torch.float32, depth=7):
    model = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1)).to(dtype)
    return model, adapter.initialize(model, method="shape", depth=depth)


def as_mps(tensor):
    if tensor.dtype == torch.float64:
        raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
    return tensor.clone()


def types_in(model):
    return {each.dtype for each in (*model.buffers(), *model.state_dict().values())}


def saved_and_loaded(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@PRECISIONS
@pytest.mark.parametrize("way", ["state dict", "assigned", "pickle", "pickled again"])
def test_a_checkpoint_of_the_first_release_loads_whole(dtype, way):
    old = released(dtype)
    model = saved_and_loaded(old["model"]) if way == "pickled again" else old["model"]
    if way in ("state dict", "assigned"):
        model, _ = shaped(dtype)
        model.load_state_dict(old["state"], assign=way == "assigned")
    torch.testing.assert_close(model(old["inputs"]), old["outputs"], rtol=0, atol=100 * torch.finfo(dtype).eps)
    assert list(model.state_dict()) == list(old["state"])
    torch.testing.assert_close(model.state_dict(), old["state"], rtol=0, atol=0)
    assert [getattr(model[1], name).item() for name in NAMES] == [old["state"][f"1.{name}"].item() for name in NAMES]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_narrower_model_holds_no_float64(dtype):
    assert torch.float64 not in types_in(shaped(dtype)[0])


def test_every_shaped_module_moves_to_a_device_without_float64():
    old = released(torch.float32)
    loaded, _ = shaped()
    loaded.load_state_dict(old["state"])
    for model in (loaded, old["model"], adapter.Shaped(nn.Tanh(), 0.1, 0.2, 0.3, 0.4)):
        assert types_in(model._apply(as_mps)) == {torch.float32}  # `to` calls `_apply`.


@PRECISIONS
def test_no_cast_rounds_the_numbers(dtype):
    model, shape = shaped(dtype)
    exact = [float(getattr(shape, name)) for name in NAMES]
    state = (model if dtype == torch.float64 else model.half().double()).state_dict()
    assert [state[f"1.{name}"].item() for name in NAMES] == exact
    values = torch.linspace(-1, 1, 5, dtype=torch.float64)
    assert torch.equal(model[1](values), exact[3] * (torch.tanh(exact[0] * values + exact[1]) + exact[2]))


def test_a_missing_number_is_named():
    model, _ = shaped()
    state = model.state_dict()
    del state["1.output_shift"]
    with pytest.raises(RuntimeError, match=r"Missing key.*1\.output_shift"):
        model.load_state_dict(state)


def test_it_is_an_activation_whose_numbers_can_be_set():
    module = adapter.Shaped(nn.Tanh(), 0.1, 0.2, 0.3, 0.4)
    module.output_scale = torch.tensor(2.0)
    assert read_formula(module).expression == read_formula("2*(tanh(0.1*x + 0.2) + 0.3)").expression
