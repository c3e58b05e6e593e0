"""Both AMiner formats, on small files written here."""

import codecs
import contextlib
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.optional import need
from tf_coalign.datasets import read_aminer
from tf_coalign.datasets.aminer_records import Repairs, read_records
from tf_coalign.errors import InputError
from tf_coalign.io.splits import resplit

need("gensim")  # the readers ask for Doc2Vec by default

VENUES = {"Graph Days": "graphs", "Sound, Annual": "sound"}


def record(index, title, authors="", references=(), abstract="", venue="Graph Days"):
    cited = "".join(f"#%{reference}\n" for reference in references) or "#% \n"
    return f"#*{title}\n#@{authors}\n#t2001\n#c{venue}\n#index{index}\n{cited}#!{abstract}\n  \n"


DOMAINS = {
    "graphs.txt": record(1, "Short paths", "Author A,Author B", [2, 3, 99], "They are found.")
    + record(2, "Long cycles", "Author B"),
    "sound.txt": record(3, "Café noise", "Author B, Author C", [1], venue="Sound, Annual")
    + record(4, "Soft echoes", venue="Sound, Annual"),
}
DUMP = {
    "AMiner-Paper.txt": (
        "#index 1\n#* Short paths\n#@ Author A;Author B\n#o Lab X;Lab Y\n#t 2001\n#c Graph Days\n"
        "#% 2\n#% 5\n#! They are found.\n\n"
        "#index 2\n#* Long cycles\n#@ Author B\n#c graph  days\n\n"
        "#index 3\n#* Café noise\n#@ Author C\n#c Sound, Annual\n#% 1\n\n"
        "#index 5\n#* Slow rivers\n#@ Author D\n#c Water Week\n"
    ),
    "AMiner-Author.txt": (
        "#index 1\n#n Author A\n#a Lab X\n#pc 1\n#cn 0\n#hi 0\n#pi 0.0\n#upi 0.0\n#t path;short route\n\n"
        "#index 2\n#n Author B\n#t \n\n#index 1\n#n Author A\n#t again\n\n#index 4\n#n Author D\n#t water\n"
    ),
    "AMiner-Author2Paper.txt": "1\t1\t1\t1\n2\t2\t1\t2\n3\t2\t2\t1\n4\t3\t3\t1\n5\t4\t5\t1\n6\tx\n",
    "AMiner-Coauthor.txt": "#2\t1\t1\n#3\t4\t2\n",
}
FORMATS = pytest.mark.parametrize(
    ("files", "venues"), [(DOMAINS, None), (DUMP, VENUES)], ids=["domains", "dump"]
)


def write(folder, files, encode=str.encode):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(encode(text))
    return folder


def plain(tables):
    """Everything that was read, by id."""
    nodes, labels = tables.nodes, tables.labels
    result = {
        f"{node_type}.{name}": dict(zip(table.ids, column.values, strict=True))
        for node_type, table in nodes.items()
        for name, column in table.columns.items()
    }
    for edges in tables.relations:
        ends = nodes[edges.source_type].ids[edges.source], nodes[edges.target_type].ids[edges.target]
        result[edges.key] = set(zip(*ends, strict=True))
    names = labels.classes + labels.unseen
    return result | {
        "labels": [names[column] for column in labels.matrix.nonzero()[1]],
        "notes": tables.notes,
    }


def test_domain_files(tmp_path):
    tables = read_aminer(write(tmp_path, DOMAINS))
    assert list(tables.nodes) == ["paper", "author"]
    assert tables.labels.types == ("paper",)
    assert plain(tables) == {
        "paper.title": {
            "1": "Short paths They are found.",
            "2": "Long cycles",
            "3": "Café noise",
            "4": "Soft echoes",
        },
        "author.interests": {
            "Author A": "Short paths",
            "Author B": "Short paths Long cycles Café noise",
            "Author C": "Café noise",
        },
        "paper:cites:paper": {("1", "2"), ("1", "3")},
        "author:writes:paper": {(f"Author {name}", paper) for name, paper in ["A1", "B1", "B2", "B3", "C3"]},
        "author:coauthor:author": {("Author A", "Author B"), ("Author B", "Author C")},
        "labels": ["graphs", "graphs", "sound", "sound"],
        "notes": (
            "References to absent papers, dropped: 1.",
            "Papers without an author: 1.",
            "paper:cites:paper: repeated edges merged: 1.",
        ),
    }


def test_the_dump(tmp_path):
    assert plain(read_aminer(write(tmp_path, DUMP), venues=VENUES | {"Star Forum": "stars"})) == {
        "paper.title": {"1": "Short paths They are found.", "2": "Long cycles", "3": "Café noise"},
        "author.interests": {"1": "path; short route", "2": "", "3": ""},
        "paper:cites:paper": {("1", "2"), ("1", "3")},
        "author:writes:paper": {("1", "1"), ("2", "1"), ("2", "2"), ("3", "3")},
        "author:coauthor:author": {("1", "2")},
        "labels": ["graphs", "graphs", "sound"],
        "notes": (
            "Papers of other venues or none, left out: 1 (first at AMiner-Paper.txt, line 22).",
            "Venues that match no paper: 1.",
            "Lines that are not a link, skipped: 1 (first at AMiner-Author2Paper.txt, line 6).",
            "Authors without interests: 1 (first at AMiner-Author.txt, line 11).",
            "Repeated authors, of which the first was kept: 1 (first at AMiner-Author.txt, line 15).",
            "Authors missing from AMiner-Author.txt, kept without text: 1.",
            "References to absent papers, dropped: 1.",
        ),
    }


def test_real_author_records(data_folder, tmp_path):
    write(tmp_path, DUMP)
    for sample in (data_folder / "aminer_format_samples").iterdir():
        shutil.copyfile(sample, tmp_path / sample.name)
    tables = read_aminer(tmp_path, venues=VENUES)
    assert tables.nodes["author"].columns["interests"].values[0].count("; ") == 9
    assert not any("Coauthor" in note or "without a tag" in note for note in tables.notes)


@pytest.mark.parametrize(("options", "kind"), [({}, "doc2vec"), ({"text": "text"}, "text")])
def test_text_chooses_the_kind(tmp_path, options, kind):
    nodes = read_aminer(write(tmp_path, DOMAINS), **options).nodes
    assert [column.kind for table in nodes.values() for column in table.columns.values()] == [kind, kind]


@FORMATS
@pytest.mark.parametrize(
    "text",
    [
        "Graph Days\tgraphs\nSound, Annual\tsound\n",
        'venue,label\r\nGraph Days,graphs\r\n\r\n"Sound, Annual",sound',
    ],
)
def test_venues_from_a_file_beside_the_papers(tmp_path, files, venues, text):
    expected = plain(read_aminer(write(tmp_path, files), venues=venues))
    write(tmp_path, {"venues.txt": text})
    assert plain(read_aminer(tmp_path, venues=tmp_path / "venues.txt")) == expected


def test_venues_relabel_domain_files(tmp_path):
    tables = read_aminer(write(tmp_path, DOMAINS), venues={"Sound, Annual": "acoustics"})
    assert (list(tables.nodes["paper"].ids), tables.labels.classes) == (["3", "4"], ("acoustics",))


@FORMATS
@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.encode("utf-16-le"),
    ],
    ids=["crlf", "cr", "bom", "utf-16", "utf-16-be", "utf-16-no-bom"],
)
def test_encodings_read_alike(tmp_path, files, venues, encode):
    expected = plain(read_aminer(write(tmp_path, files), venues=venues))
    assert plain(read_aminer(write(tmp_path, files, encode), venues=venues)) == expected


def test_faults_are_counted(tmp_path):
    write(tmp_path, DOMAINS)
    (tmp_path / "water.txt").write_bytes(
        b"#*Slow r\xffvers\n#index5\n"  # the blank line after this record is lost
        b"#*Slow rivers again\n#index5\n\n#*Taken\n#index1\n\n#*No id\n\n#index6\nstray words\n"
    )
    found = plain(read_aminer(tmp_path))
    assert list(found["paper.title"].items())[4:] == [("5", "Slow r\ufffdvers"), ("6", "")]
    assert found["labels"] == ["graphs", "graphs", "sound", "sound", "water", "water"]
    assert found["notes"][:6] == tuple(
        f"{repair}: 1 (first at water.txt, line {line})."
        for repair, line in [
            ("Lines with damaged bytes, which were replaced", 1),
            ("Repeated papers, of which the first was kept", 3),
            ("Papers repeated under another label, of which the first was kept", 6),
            ("Records without an id, skipped", 9),
            ("Lines without a tag, skipped", 12),
            ("Papers without a title", 11),
        ]
    )


def test_records_are_streamed(tmp_path):
    (tmp_path / "a.txt").write_text(record(1, "Short paths") + "stray words\n")
    repairs = Repairs()
    assert next(read_records(tmp_path / "a.txt", repairs, kind="paper", tag="*"))[1]["*"] == "Short paths"
    assert repairs.notes() == []


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, {}, "holds neither AMiner-Paper.txt nor"),
        (
            DOMAINS | {"x.txt": "\nid,title\n1,Paths\n"},
            {},
            r"x\.txt, line 2: expected AMiner paper .*'id,title'",
        ),
        (DOMAINS | {"x.txt": DUMP["AMiner-Author.txt"]}, {}, r"x\.txt, line 1: expected AMiner paper"),
        (DOMAINS | {"x.txt": ""}, {}, r"x\.txt: .*is empty"),
        (DOMAINS, {"labelled": 50}, "labelled must be .* 50"),
        (DOMAINS, {"text": "tfidf"}, "text must be .*'tfidf'"),
        (DUMP, {}, "has no labels. Pass `venues`"),
        (DUMP, {"venues": {"Graph": "graphs"}}, "no paper's '#c' line is a venue"),
        (DUMP, {"venues": "absent.tsv"}, r"absent\.tsv: cannot be read"),
        (DUMP | {"v": "A,a\nB, C,b\n"}, {"venues": "v"}, "v, line 2: expected a venue and its label"),
        (DUMP | {"v": "A,a\na,b\n"}, {"venues": "v"}, "v, line 2: the venue 'a' already has the label 'a'"),
        ({"AMiner-Paper.txt": ""}, {}, r"incomplete without AMiner-Author\.txt, AMiner-Author2Paper\.txt"),
        (
            DUMP | {"AMiner-Author.txt": DUMP["AMiner-Paper.txt"]},
            {"venues": VENUES},
            "expected AMiner author",
        ),
        (
            DUMP | {"AMiner-Coauthor.txt": "1\t1\t1\t1"},
            {"venues": VENUES},
            r"Coauthor\.txt, line 1: expected",
        ),
    ],
)
def test_errors_name_the_cause(tmp_path, monkeypatch, files, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        read_aminer(write(tmp_path, files), **options)


def test_a_file_in_place_of_the_folder(tmp_path):
    with pytest.raises(InputError, match=r"graphs\.txt: not a folder"):
        read_aminer(write(tmp_path, DOMAINS) / "graphs.txt")


@pytest.mark.parametrize("files", [DOMAINS, DUMP], ids=["domains", "dump"])
@settings(max_examples=150)
@given(data=st.data())
def test_mangled_files_are_read_or_refused(tmp_path, files, data):
    files = files | {"venues.tsv": "Graph Days\tgraphs\nSound, Annual\tsound\n"}
    write(tmp_path, files)
    path = tmp_path / data.draw(st.sampled_from(list(files)))
    content = bytearray(
        path.read_text(encoding="utf-8").encode(data.draw(st.sampled_from(["utf-8", "utf-16"])))
    )
    scraps = st.binary(max_size=6) | st.sampled_from(
        [b"\n", b"#", b"\0", b'"', b"\n#index", b"\n#*", b"\xff\xfe"]
    )
    place = st.integers(0, len(content))
    for start, length, scrap in data.draw(st.lists(st.tuples(place, place, scraps), min_size=1, max_size=4)):
        content[start : start + length] = scrap
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        plain(read_aminer(tmp_path, venues=tmp_path / "venues.tsv", label_authors=data.draw(st.booleans())))


@pytest.fixture
def larger(tmp_path):
    """100 papers on graphs and 50 on sound, by 60 authors who write on both."""
    papers = [record(index, f"Title {index}", f"Author {index * 7 % 60}") for index in range(150)]
    return write(tmp_path, {"graphs.txt": "".join(papers[:100]), "sound.txt": "".join(papers[100:])})


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [[40, 20], [10, 5], [50, 25]]), ({"labelled": 1}, [[80, 40], [20, 10], [0, 0]])],
)
def test_the_split_is_stratified(larger, options, expected):
    labels = read_aminer(larger, **options).labels
    assert [
        labels.matrix[labels.nodes(name)].sum(axis=0).tolist() for name in ("train", "val", "test")
    ] == expected


def test_the_split_follows_the_seed(larger):
    first, other = read_aminer(larger, seed=1), read_aminer(larger, seed=2)
    assert (first.labels.split != other.labels.split).any()
    np.testing.assert_array_equal(resplit(first, 2).labels.split, other.labels.split)


def test_an_author_is_labelled_from_one_split_only(larger):
    tables = read_aminer(larger, label_authors=True)
    labels, writes = tables.labels, tables.relations[1]
    classes = labels.matrix.toarray().argmax(axis=1)
    assert labels.types == ("paper", "author")
    np.testing.assert_array_equal(labels.split[:150], read_aminer(larger).labels.split[:150])
    assert set(labels.split[150:]) == {1, 2, 3}
    differs_from_all_papers = 0
    for author in range(60):
        papers = writes.target[writes.source == author]
        split = labels.split[papers].min()
        own = np.bincount(classes[papers[labels.split[papers] == split]]).argmax()
        assert (labels.split[150 + author], classes[150 + author]) == (split, own)
        differs_from_all_papers += own != np.bincount(classes[papers]).argmax()
    assert differs_from_all_papers
    assert resplit(tables, 5) is tables
