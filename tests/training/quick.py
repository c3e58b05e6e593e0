"""Small settings that the tests of training share."""

import tf_coalign as coalign

EVERY_PART = coalign.Recipe(
    "every part",
    first_hops=(0.5, 0.5),
    second_hops=(0.5, 0.5),
    **dict.fromkeys(["agreement", "tau", "rho", "affinity", "ego", "mixer", "labels", "idf", "length"], 1),
    **dict.fromkeys(["gamma", "content_loss", "content_share"], 0.2),
)


def probabilities(run):
    """Of the nodes of the labelled types."""
    return run.answers(run.graph.nodes())["probabilities"]
