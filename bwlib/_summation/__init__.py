"""Kernel sums over pairs of observations and at target points, to a tolerance, in near-linear time.

Binning: `binning` and `linear_binning`.
For the selectors: `power_spectrum` summarises a sample; `pair_sums` (Gaussian kernel),
`distance_sums` (compact kernels) and `band_powers` (`auto`) reduce the summary.
`auto` also uses `dense_spectrum` and `derivative_grid`, and chains use `autocorrelation`.
For an estimate: `kernel_curve` applies the boundary correction to `point_sums` and `tail_sums`.
`point_sums` calls `gaussian_sums` or, for a compact kernel, `window_sums`.
For its band: `confidence_band` and `boundary_kernels`.

A function that takes `x` and `weights=None` gives each value a weight of one. One that takes a
`Sample` normalises the weights to sum to one.
"""
