"""CSV text as it is printed and saved."""

import pandas as pd

from tf_coalign.io.output import csv_text, write_csv


def test_printed_text_is_the_saved_file(tmp_path):
    frame = pd.DataFrame({"id": ["=1+1", "é"], "p": [-0.5, None]})
    write_csv(frame, tmp_path / "out.csv")
    assert csv_text(frame) == (tmp_path / "out.csv").read_text("utf-8") == "id,p\n'=1+1,-0.5\né,\n"


def test_cells_that_a_spreadsheet_could_split_are_quoted():
    assert csv_text(pd.DataFrame({"id": ['a "b"', "c;=d"], "n": [1, 2]})) == 'id,n\n"a ""b""",1\n"c;=d",2\n'
