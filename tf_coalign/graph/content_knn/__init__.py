"""Content similarity, and the k-nearest-neighbour graph."""
