"""The three kinds of codebook, and the inversion method that searches each."""

from codebook_core.codebook.hypercuboids import PolynomialCodebook
from codebook_core.codebook.networks import NetworkCodebook
from codebook_core.codebook.points import PointCodebook

Codebook = PolynomialCodebook | PointCodebook | NetworkCodebook
METHODS = {PolynomialCodebook: "refine", PointCodebook: "dp", NetworkCodebook: "mlp"}
