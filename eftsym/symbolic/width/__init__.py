"""The expansion in 1/n of a plain stack of width n. The block's rule goes in, and recursions in depth come out.

`moments` turns cumulants into moments and back. `total_cumulance` takes any state through one layer, to any order.
`kernel` applies that to the sample variance. `neuron` answers the covariance of several inputs, by Price's theorem.
`tangent` adds the NTK, by Wick's theorem and Stein's lemma. `pair` treats two inputs in coordinates fit for numbers,
and `indexed` in index notation. `operator` treats the modes of a Fourier neural operator.
"""
