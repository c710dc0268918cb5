import csv
import io
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from ccl.analysis.tables import Table, as_latex, printable


def test_latex_takes_names_literally():
    assert as_latex("50%_a&b") == r"50\%\_a\&b"
    assert as_latex(r"\input{x}") == r"\textbackslash{}input\{x\}"
    assert as_latex("![x](y)") == "!{[}x{]}(y)"
    assert as_latex("a---b'' e\u0301") == "a-{}-{}-b'{}' é"


def test_a_spreadsheet_runs_no_formula_and_keeps_negative_numbers():
    written = Table(["name", "value"], [["=1+1", -2.5], ["@a", None]]).csv()
    assert list(csv.reader(io.StringIO(written)))[1:] == [["'=1+1", "-2.5"], ["'@a", ""]]


@given(st.text())
def test_any_text_stays_text_in_html(text):
    cell = ElementTree.fromstring(Table(["name"], [[text]]).html()).find("tr/td")
    assert (cell.text or "", len(cell)) == (printable(text), 0)
