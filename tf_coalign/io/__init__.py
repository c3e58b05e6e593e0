"""Files to checked tables and splits. Nothing here imports TensorFlow."""
