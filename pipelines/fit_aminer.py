"""HANE through Keras `fit` on AMiner's papers and authors: Doc2Vec text, sampled batches, embeddings.

python pipelines/fit_aminer.py [FOLDER] [--venues venues.csv]
"""

import argparse
from pathlib import Path

import keras

import tf_coalign as coalign

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", help="AMiner files; by default the public ones are downloaded")
parser.add_argument("--venues", help="for the four-file dump: a table from venue to label")
parser.add_argument("--epochs", type=int, default=20)
parser.add_argument("--out", type=Path, default="runs/fit_aminer")
args = parser.parse_args()

graph = (
    coalign.read_aminer(args.folder, venues=args.venues) if args.folder else coalign.load_dataset("aminer")
)
model = coalign.HANE(graph.spec, seed=0)
model.compile()
model.fit(
    graph.dataset("train", batch_size=512, fanout=(25, 10), content=False),
    validation_data=graph.dataset("val", content=False),
    epochs=args.epochs,
    callbacks=[
        keras.callbacks.EarlyStopping("val_accuracy", patience=3, restore_best_weights=True),
        keras.callbacks.TensorBoard(args.out / "logs"),
    ],
)
run = coalign.Run(graph, model)
print(f"Test accuracy: {run.scores('test')['accuracy']:.3f}")
for node_type in ("paper", "author"):
    run.save_embeddings(args.out / f"{node_type}.w2v", node_type)
print(f"Wrote {args.out}. Load the embeddings with gensim's KeyedVectors.load_word2vec_format.")
