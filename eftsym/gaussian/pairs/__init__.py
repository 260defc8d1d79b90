"""An activation and the law of a Gaussian pair in; expectations of products out, by quadrature in doubles."""
