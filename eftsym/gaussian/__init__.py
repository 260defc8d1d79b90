"""An activation and the law of one or two Gaussians in; averages, with their errors, out. `dual` is the door.

Nothing here knows of weights, biases or depth, so anything may stand between two activations.
"""
