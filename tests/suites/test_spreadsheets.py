import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whybench.errors import BadInput

cells = st.text('a0,;\t"\n é\u2028', min_size=1, max_size=8).map(str.strip).filter(bool)


@pytest.mark.parametrize(
    "content",
    [
        b'\xef\xbb\xbfquestion,target\n"Bond, J?",007',
        "sep=;\r\nQuestion;Answer\r\nBond, J?;007\r\n;\r\n",
        'My tests,,\n\n INPUT , Target ,Notes\n\n"Bond, J?", 007 ,easy\n INPUT , Target ,Notes',
        ',input,target\n0,"Bond, J?",007',
        "input\ttarget\nBond, J?\t007".encode("utf-16"),
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(load, content):
    [test] = load("a.csv", content).tests
    assert (test.id, test.input, test.target) == ("1", "Bond, J?", "007")


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ("choices", "NA | 1.10"),
        ("options", '"[""NA"", 1.10]"'),
        ("choices", "\"['NA', '1.10']\""),
        ("A,B,C", "NA,1.10,"),
        ("Option 1,Option 2", "NA,1.10"),
    ],
)
def test_options_stand_in_one_cell_or_in_several(load, columns, options):
    [test] = load("a.csv", f"input,target,{columns}\nWhich?,B,{options}").tests
    assert (test.choices, test.scorer) == (("NA", "1.10"), "choice")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("What is 2 + 2?,4", "no header"),
        ('input,target\n"a\nb",c\nOne, two?,3', "line 4: the cell '3' has no column name"),
        ('input,target\n"a,b\nc,d', "line 2: a cell starts with a quote"),
        ("input,target,notes\na,b,\nOne, two?,3,", "line 3: this row has 4 cells"),
        ("input,target,target\na,b,c", "two columns named 'target'"),
        ("input;target\na;1.250", "line 2: 1.250 is ambiguous"),
        ("input;target;scorer\na;2,5;number", "decimal point"),
        ("input,target,A,B,C\na,A,x,,z", "option B is empty"),
    ],
)
def test_what_could_be_misread_is_refused(load, content, message):
    with pytest.raises(BadInput, match=message):
        load("a.csv", content)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=3), st.sampled_from(",;\t"))
def test_what_a_csv_writer_writes_is_read_back(load, rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("input", "target"), *rows])
    assert [(test.input, test.target) for test in load("a.csv", file.getvalue()).tests] == rows
