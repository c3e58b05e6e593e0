"""AMiner's files (Tang et al. 2008) as a graph of papers and authors."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from tf_coalign.datasets import aminer_authors
from tf_coalign.datasets.aminer_authors import Authors, authors_by_name, authors_of_dump
from tf_coalign.datasets.aminer_labels import label_nodes
from tf_coalign.datasets.aminer_papers import Paper, Venues, read_papers
from tf_coalign.datasets.aminer_records import Repairs
from tf_coalign.datasets.assembly import relation_of
from tf_coalign.datasets.downloads import SOURCES, fetch
from tf_coalign.errors import InputError
from tf_coalign.io.columns.kinds import check_kind
from tf_coalign.io.tables import Column, NodeTable, Tables

TextKind = Literal["doc2vec", "text"]

PAPER_FILE = "AMiner-Paper.txt"
DUMP_FILES = (
    PAPER_FILE,
    aminer_authors.AUTHOR_FILE,
    aminer_authors.AUTHORSHIP_FILE,
    aminer_authors.COAUTHOR_FILE,
)
LABELLED = 0.5
VALIDATION_SHARE = 0.2  # of the labelled papers


@dataclass(frozen=True)
class _Options:
    seed: int
    text: TextKind
    labelled: float = LABELLED
    label_authors: bool = False

    def __post_init__(self) -> None:
        if self.text not in get_args(TextKind):
            raise InputError(f"text must be 'doc2vec' or 'text'. Received: {self.text!r}.")
        if not 0 < self.labelled <= 1:
            raise InputError(f"labelled must be above 0 and at most 1. Received: {self.labelled!r}.")
        check_kind(self.text, "text")


def read_aminer(
    folder: str | os.PathLike[str],
    *,
    venues: Venues | None = None,
    seed: int = 0,
    labelled: float = LABELLED,
    text: TextKind = "doc2vec",
    label_authors: bool = False,
) -> Tables:
    """Reads papers and authors, with citation, authorship and co-author relations.

    Args:
        folder: Holds the four files of the aminernetwork dump, or one `<label>.txt` of papers for each label.
        venues: Each venue's label, as a mapping or a two-column file. Other venues' papers are left out.
            The dump needs it.
        seed: Draws the split, which is stratified.
        labelled: The share of papers for training and validation together. The rest are for testing.
        text: The kind of the two text columns: "doc2vec", or "text" for TF-IDF.
        label_authors: Also labels each author, by the majority of their papers within one split.
    """
    options, folder, repairs = _Options(seed, text, labelled, label_authors), Path(folder), Repairs()
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder. Name the folder that holds the AMiner files.")
    missing = [name for name in DUMP_FILES if not (folder / name).exists()]
    if len(missing) == len(DUMP_FILES):
        files = sorted(folder.glob("[!.]*.txt"))
        if isinstance(venues, str | os.PathLike):
            files = [file for file in files if file.resolve() != Path(venues).resolve()]
        if not files:
            raise InputError(f"{folder}: holds neither {PAPER_FILE} nor any '<label>.txt' file of papers.")
        papers = read_papers(files, venues, repairs)
        return _tables(papers, authors_by_name(papers), repairs, options)
    if missing:
        raise InputError(f"{folder}: the aminernetwork dump is incomplete without {', '.join(missing)}.")
    if venues is None:
        raise InputError(
            f"{folder}: the aminernetwork dump has no labels. Pass `venues`, each venue's label."
        )
    papers = read_papers([folder / PAPER_FILE], venues, repairs)
    return _tables(papers, authors_of_dump(folder, papers, repairs), repairs, options)


def load_aminer(seed: int, text: TextKind) -> Tables:
    """Loads the eight domain files, a stand-in for the subset that HANE was measured on."""
    options, repairs = _Options(seed, text), Repairs()
    files = [fetch(SOURCES[path]) for path in sorted(SOURCES) if path.startswith("aminer_domains/")]
    papers = read_papers(files, None, repairs)
    return _tables(papers, authors_by_name(papers), repairs, options)


def _tables(papers: dict[str, Paper], authors: Authors, repairs: Repairs, options: _Options) -> Tables:
    def table(ids: Iterable[str], column: str, texts: Iterable[str]) -> NodeTable:
        values = pd.Series(list(texts), dtype="str")
        return NodeTable(pd.Index(list(ids), dtype="str"), {column: Column(options.text, values)})

    nodes = {
        "paper": table(papers, "title", (f"{p.title} {p.abstract}".strip() for p in papers.values())),
        "author": table(authors.interests, "interests", authors.interests.values()),
    }
    paper = {name: row for row, name in enumerate(papers)}
    author = {name: row for row, name in enumerate(authors.interests)}

    references = [
        (row, paper.get(to)) for row, p in enumerate(papers.values()) for to in p.references.split()
    ]
    found = [(row, cited) for row, cited in references if cited is not None]
    repairs.count("References to absent papers, dropped", len(references) - len(found))
    repairs.count("Papers without an author", len(papers) - len({name for _, name in authors.writes}))
    notes = repairs.notes()
    cites = relation_of("paper:cites:paper", found, notes=notes)
    writes = relation_of(
        "author:writes:paper", [(author[a], paper[p]) for a, p in authors.writes], notes=notes
    )
    coauthor = relation_of("author:coauthor:author", [(author[a], author[b]) for a, b in authors.coauthors])

    share = options.labelled
    fractions = [share * (1 - VALIDATION_SHARE), share * VALIDATION_SHARE, 1 - share]
    classes = [p.label for p in papers.values()]
    labels = label_nodes(nodes, classes, fractions, options.seed, writes if options.label_authors else None)
    # Authors' labels follow from the papers' split, so a split with them must not be drawn again.
    layout = {} if options.label_authors else {"drawn_split": {"fractions": fractions, "seed": options.seed}}
    return Tables(nodes, (cites, writes, coauthor), labels, tuple(notes), layout)
