"""The `documents` plugin on files that LibreOffice wrote."""

import json
from pathlib import Path
from random import Random

from harness import Session, new_user, output
from toolkits.writers import random_table, rows_in, write_docx, write_pptx, write_xlsx

NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ["office", "text", "table"]
)
DRAWING = 'xmlns:draw="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0"'
SIZE = 'xmlns:svg="urn:oasis:names:tc:opendocument:xmlns:svg-compatible:1.0" svg:width="20cm" svg:height="5cm"'


def convert(file, kind):
    output("soffice", "--headless", "--convert-to", kind, file)
    return Path(file).with_suffix("." + kind.split(":")[0]).name


def open_document(file, kind, body):
    head = f'{NAMESPACES} {DRAWING} office:mimetype="application/vnd.oasis.opendocument.{kind}"'
    inside = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    Path(file).write_text(f'<?xml version="1.0"?><office:document {head}>{inside}</office:document>')
    return file


def row(*cells):
    inside = "".join(f"<table:table-cell {value}><text:p>{text}</text:p></table:table-cell>" for text, value in cells)
    return f"<table:table-row>{inside}</table:table-row>"


def number(digits):
    return digits, f'office:value-type="float" office:value="{digits}"'


with new_user():
    output("toolbay", "--root", ".", "install", "documents", "--yes")
    session = Session("toolbay", "--root", ".", "serve")

    def check(file, *parts):
        text = session.call("read_document", path=file)
        assert all(part in text for part in parts), f"{file}: {text[:2000]}"

    words = "<text:p>The café by the sea opens at dawn, and closes when the tide comes in.</text:p>"
    report = open_document("report.fodt", "text", f'<text:h text:outline-level="1">Tides</text:h>{words * 200}')
    for kind in ["docx", "doc", "odt", "rtf", "pdf"]:
        check(convert(report, kind), "Tides", "The café by the sea")
    assert session.call("read_document", path="report.pdf").count("The café") == 200

    cells = (
        row(("Item", ""), ("Price", ""))
        + row(("Tea | milk", ""), number("1234567.891"))
        + row(("007", ""), number("0.1"))
    )
    sheets = f'<table:table table:name="Prices">{cells}</table:table><table:table table:name="Notes">{row(("Later", ""))}</table:table>'
    for kind in ["xlsx", "xls", "ods"]:
        check(
            convert(open_document("sheet.fods", "spreadsheet", sheets), kind),
            "Prices",
            "1234567.891",
            "| 007 | 0.1 |",
            "Later",
        )

    slides = "".join(
        f"<draw:page><draw:frame {SIZE}><draw:text-box><text:p>Slide {n}</text:p></draw:text-box></draw:frame></draw:page>"
        for n in "AB"
    )
    for kind in ["pptx", "ppt", "odp"]:
        check(convert(open_document("talk.fodp", "presentation", slides), kind), "Slide A", "Slide B")

    for seed in range(3):
        table = random_table(Random(seed))
        for write, first, kinds in [
            (write_docx, "table.docx", ["doc", "odt", "rtf", "pdf"]),
            (write_xlsx, "table.xlsx", ["xls", "ods"]),
            (write_pptx, "table.pptx", ["odp"]),
        ]:
            write(first, table)
            for kind in kinds:
                text = session.call("read_document", path=convert(first, kind))
                assert rows_in(text) == table, (seed, kind, table, text)

    check(convert(convert(report, "png"), "pdf"), "scans", "OCR")
    password = {
        "EncryptFile": {"type": "boolean", "value": "true"},
        "DocumentOpenPassword": {"type": "string", "value": "x"},
    }
    check(convert(report, f"pdf:writer_pdf_Export:{json.dumps(password)}"), "encrypted")
    for file in ["report.docx", "sheet.xlsx", "talk.ppt"]:
        Path(file).write_bytes(Path(file).read_bytes()[:1500])
        check(file, "broken")
    session.close()
