"""An Activation in; infinite-width predictions out."""
