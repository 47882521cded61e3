"""Writing a table in each format, with the libraries that people write them with."""

import csv
import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet

FORMATS = ("csv", "tsv", "jsonl", "json", "xlsx", "parquet")


def write_table(name, rows):
    """Write rows, the first of which is the header, in the format of the name's suffix."""
    path, (header, *body) = Path(name), rows
    if path.suffix in (".csv", ".tsv"):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows(rows)
    elif path.suffix == ".xlsx":
        write_workbook(path, {"Sheet": rows})
    else:
        records = [dict(zip(header, row, strict=True)) for row in body]
        if path.suffix == ".parquet":
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
        else:
            lines = [json.dumps(records)] if path.suffix == ".json" else map(json.dumps, records)
            path.write_text("\n".join(lines))
    return path


def write_workbook(path, sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(list(row))
    book.save(path)
    return Path(path)


def read_csv(path, separator=","):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))
