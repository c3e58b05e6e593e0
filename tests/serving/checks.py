"""Checks that any model's export must pass."""

import numpy as np

import tf_coalign as coalign


def assert_served_as_inside(run, folder, nodes, edges):
    """A copy of a node, sent as new with the same edges, gets that node's answer."""
    client, known = coalign.Client(coalign.export(run.model, run.graph, folder)), run.graph.ids("test")[0]
    own = edges[(edges == known).any(axis=1)].replace(known, "copy")
    served = client.predict(nodes[nodes.id == known].assign(id="copy").drop(columns="y"), own)
    inside = run.predictions().set_index("id").loc[[known]].select_dtypes("number")
    assert len(own) > 1
    for found in (served, client.lookup([known])):
        np.testing.assert_allclose(found[inside.columns], inside, rtol=1e-4, atol=1e-6)
