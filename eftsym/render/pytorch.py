"""An initialization as PyTorch code to copy."""


def initialization_calls(gain: float, bias_deviation: float, module: str, digits: int) -> list[str]:
    """For `layer`, from √C_W and √C_b. `module` is how the code names `torch.nn`."""
    weight = f"normal_(layer.weight, std={gain:.{digits}g} / layer.in_features**0.5)"
    bias = f"normal_(layer.bias, std={bias_deviation:.{digits}g})" if bias_deviation else "zeros_(layer.bias)"
    return [f"{module}.init.{call}" for call in (weight, bias)]
