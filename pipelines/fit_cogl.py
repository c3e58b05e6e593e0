"""CoGL through Keras `fit`, from two tables to a SavedModel.

python pipelines/fit_cogl.py --nodes papers.csv --edges cites.csv --label topic
"""

import argparse
from pathlib import Path

import keras

import tf_coalign as coalign

EXAMPLES = Path(__file__).parents[1] / "examples"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--nodes", default=EXAMPLES / "papers.csv")
parser.add_argument("--edges", default=EXAMPLES / "cites.csv")
parser.add_argument("--label", default="topic")
parser.add_argument("--epochs", type=int, default=100, help="of ten updates each")
parser.add_argument("--logs", default="runs/fit_cogl/logs")
parser.add_argument("--export", default="saved_models/fit_cogl")
args = parser.parse_args()

graph = coalign.read_graph(args.nodes, args.edges, label=args.label)
model = coalign.CoGL(graph.spec, seed=0)
model.compile()
model.fit(
    graph.dataset("train"),
    validation_data=graph.dataset("val"),
    epochs=args.epochs,
    callbacks=[
        keras.callbacks.EarlyStopping("val_accuracy", patience=20, restore_best_weights=True),
        keras.callbacks.TensorBoard(args.logs),
        coalign.EmbeddingProjector(graph, args.logs),
    ],
)
scores = model.evaluate(graph.dataset("test"), return_dict=True, verbose=0)
print(f"Test accuracy: {scores['accuracy']:.3f}")
print(f"Exported {coalign.export(model, graph, args.export)}")
