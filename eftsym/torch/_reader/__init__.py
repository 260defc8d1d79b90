"""Reads what a model computes, from the operations that PyTorch dispatches while it runs on an example.

In go a model and its inputs; out come `Step`s, each with a layer of a description or the reason why it has none.
No class is known by its name.

| File | Its stage |
|---|---|
| `shadows` | Beside each tensor, which step, example, position and channel each of its entries holds |
| `tape`, `layouts` | The steps so far; a tensor as the whole of one, whatever views lie between |
| `recorder` | Hands each operation to `weights`, `norms`, `pools`, `elementwise`, `joins`, `attention` or `spectral` |
| `formulas` | Runs of elementwise operations as one formula, by the reader of activations |
| `nesting`, `folding` | The steps as a `Network`, with `repeat` for blocks that are alike |
"""
