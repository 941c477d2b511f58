"""Field books as Excel and people leave them."""

import numpy as np
import pyogrio.raw
import pytest
from helpers import box, write_plots

from phytomass import PhytomassError
from phytomass.lidar.io.vectors import new_layer, read_layer
from phytomass.trials.field_books import numbers
from phytomass.trials.plot_ids import joining_fields
from phytomass.trials.table_files import read_table

WANTED = ["plot", "mass"]


def write_workbook(path, **sheets):
    for name, (header, *rows) in sheets.items():
        columns = [np.array(column, object) for column in zip(*rows, strict=True)]
        pyogrio.raw.write(path, None, columns, header, layer=name, append=path.exists())
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
def test_every_encoding_of_excels_gives_the_same_text(encoding, tmp_path):
    (path := tmp_path / "b.txt").write_bytes("plot\tname\r\n1\tSüd – 5 €\r\n".encode(encoding))
    assert read_table(path, ["plot"]).values("name") == ["Süd – 5 €"]


def test_a_workbook_with_a_cover_sheet_units_remarks_and_two_notes(tmp_path, caplog):
    path = write_workbook(
        tmp_path / "b.xlsx",
        About=[["Trial", "Site"], ["Wheat", "North"]],
        Data=[
            ["Harvest", "2026", "c", "d"],
            ["Plot", "Mass", "Notes", "Notes"],
            ["", "g/m²", "", ""],
            ["1", "512.5", "wet", "late"],
            ["2", "bird damage", "", ""],
            ["3", "498", "", ""],
        ],
    )
    table = read_table(path.rename(tmp_path / "final!.xlsx"), WANTED)
    assert table.fields.column_names == ["Plot", "Mass", "Notes_1", "Notes_2"]
    np.testing.assert_array_equal(numbers(table, "mass"), [512.5, np.nan, 498])
    assert "'bird damage'" in caplog.text


def test_a_first_plot_without_a_number_is_no_row_of_units(tmp_path):
    (path := tmp_path / "b.csv").write_text("plot,mass\nA1,lost\nA2,5\nA3,6\n")
    assert read_table(path, WANTED).values("plot") == ["A1", "A2", "A3"]


def test_a_column_of_words_is_not_taken_for_missing_numbers(tmp_path):
    (path := tmp_path / "b.csv").write_text("plot,mass\n1,high\n2,low\n3,6\n")
    with pytest.raises(PhytomassError, match="'high', which is not a number"):
        numbers(read_table(path, WANTED), "mass")


@pytest.mark.parametrize("given", [None, "Plot No."])
def test_ids_with_different_names_are_joined_by_their_values(given):
    book = new_layer("book", [None] * 2, None, {"Plot No.": ["101", "103"]})
    plots = new_layer("plots", [None] * 3, None, {"id": [1, 2, 3], "plot": [101, 102, 103]})
    assert joining_fields(book, plots, given) == ("Plot No.", "plot")


def test_two_ids_that_both_match_are_not_chosen_between():
    book = new_layer("book", [None] * 2, None, {"plot_number": [1, 3]})
    plots = new_layer("plots", [None] * 3, None, {"id": [3, 2, 1], "plot": [1, 2, 3]})
    with pytest.raises(PhytomassError, match="Set ID_FIELD"):
        joining_fields(book, plots, None)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_shapefile_that_does_not_state_its_encoding(encoding, tmp_path):
    path = write_plots(tmp_path / "p.shp", [box(0, 0, 1, 1)], name=["S12d"])
    path.with_suffix(".cpg").unlink()
    table = path.with_suffix(".dbf")
    table.write_bytes(table.read_bytes().replace(b"S12d", "Süd".encode(encoding).ljust(4)))
    assert read_layer(path).values("name") == ["Süd"]


def test_a_control_character_or_a_row_of_dashes_changes_no_other_cell(tmp_path):
    (path := tmp_path / "b.csv").write_bytes("plot,site\n-,-\n1,Nord\x00\n2,Süd\n3,Süd\n".encode())
    table = read_table(path, ["plot"])
    assert (table.values("plot"), table.values("site")[1:]) == (["1", "2", "3"], ["Süd", "Süd"])
