"""TensorFlow operations that know nothing of graphs' types: sparse products, all pairs and random masks."""
