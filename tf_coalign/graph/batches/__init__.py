"""From arrays to padded GraphTensors: the whole graph, or sampled neighbourhoods."""
