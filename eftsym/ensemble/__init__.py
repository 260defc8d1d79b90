"""An activation's formula in; statistics of sampled finite networks out. It knows no theory."""
