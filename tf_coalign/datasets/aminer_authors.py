"""The authors of a set of papers: from the names in their records, or from the dump's three other files."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from tf_coalign.datasets.aminer_papers import Paper
from tf_coalign.datasets.aminer_records import Repairs, read_pairs, read_records

AUTHOR_FILE = "AMiner-Author.txt"
AUTHORSHIP_FILE = "AMiner-Author2Paper.txt"
COAUTHOR_FILE = "AMiner-Coauthor.txt"


@dataclass(frozen=True)
class Authors:
    """Each author's text by id, the (author, paper) links and the (author, author) links."""

    interests: dict[str, str]
    writes: list[tuple[str, str]]
    coauthors: list[tuple[str, str]]


def authors_by_name(papers: dict[str, Paper]) -> Authors:
    """A name is an author, whose text is the titles of their papers."""
    titles = defaultdict(list)
    writes: list[tuple[str, str]] = []
    coauthors: list[tuple[str, str]] = []
    for paper_id, paper in papers.items():
        listed = paper.authors.split(";" if ";" in paper.authors else ",")
        names = dict.fromkeys(filter(None, map(str.strip, listed)))
        for name in names:
            titles[name].append(paper.title)
            writes.append((name, paper_id))
        coauthors.extend(combinations(names, 2))
    return Authors({name: " ".join(filter(None, own)) for name, own in titles.items()}, writes, coauthors)


def authors_of_dump(folder: Path, papers: dict[str, Paper], repairs: Repairs) -> Authors:
    """Those who wrote one of `papers`, with their interests as text. No one else is held in memory."""
    authorships = read_pairs(
        folder / AUTHORSHIP_FILE,
        repairs,
        pattern=r"\d+\s+(\d+)\s+(\d+)(?:\s+\d+)?",
        expected="lines of a row number, an author's id, a paper's id and a position",
    )
    writes = [(author, paper) for author, paper in authorships if paper in papers]
    interests = dict.fromkeys((author for author, _ in writes), "")

    found, path = set(), folder / AUTHOR_FILE
    for line, record in read_records(path, repairs, kind="author", tag="n"):
        author = record["index"]
        if author in found:
            repairs.add("Repeated authors, of which the first was kept", path, line)
        elif author in interests:
            found.add(author)
            interests[author] = record.get("t", "").replace(";", "; ")
            if not interests[author]:
                repairs.add("Authors without interests", path, line)
    repairs.count(f"Authors missing from {AUTHOR_FILE}, kept without text", len(interests) - len(found))

    pairs = read_pairs(
        folder / COAUTHOR_FILE,
        repairs,
        pattern=r"#\s*(\d+)\s+(\d+)(?:\s+\d+)?",
        expected="lines of '#', two authors' ids and a count",
    )
    return Authors(interests, writes, [(a, b) for a, b in pairs if a in interests and b in interests])
