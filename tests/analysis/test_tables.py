import csv
import io
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from ccl.analysis.tables import Table, as_latex, printable
from ccl.export import figures


def test_latex_takes_names_literally():
    assert as_latex("50%_a&b") == r"50\%\_a\&b"
    assert as_latex(r"\input{x}") == r"\textbackslash{}input\{x\}"
    assert as_latex("![x](y)") == "!{[}x{]}(y)"


def test_a_spreadsheet_runs_no_formula_and_keeps_negative_numbers():
    written = Table(["name", "value"], [["=1+1", -2.5], ["@a", None]]).csv()
    assert list(csv.reader(io.StringIO(written)))[1:] == [["'=1+1", "-2.5"], ["'@a", ""]]


@given(st.text())
def test_any_text_stays_text_in_html(text):
    cell = ElementTree.fromstring(Table(["name"], [[text]]).html()).find("tr/td")
    assert (cell.text or "", len(cell)) == (printable(text), 0)


@given(st.text())
def test_any_label_gives_well_formed_svg(label):
    drawn = ElementTree.fromstring(figures.recency({label: [0.4, 0.6]}))
    assert {element.tag.partition("}")[2] for element in drawn} == {"title", "rect", "text"}
