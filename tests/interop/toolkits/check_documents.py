"""The `documents` plugin on what reportlab, python-docx, python-pptx and openpyxl write: each value is in its place."""

import datetime
import re
from pathlib import Path
from random import Random

import docx
import openpyxl
import pptx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from harness import Session, new_user, output
from openpyxl.comments import Comment
from pptx.util import Cm
from reportlab.lib.pagesizes import A4, landscape
from reportlab.lib.units import cm
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import SimpleDocTemplate, Table
from toolkits.writers import random_table, rows_in, unescape, write_csv, write_docx, write_pptx, write_xlsx

pdfmetrics.registerFont(ttfonts.TTFont("DejaVu", "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf"))
RULED = [("GRID", (0, 0), (-1, -1), 0.5, "black")]


def read(file):
    return session.call("read_document", path=file)


def in_order(text, *parts):
    assert re.search(".*".join(map(re.escape, parts)), unescape(text), re.DOTALL), (parts, text)


def write_pdf(file, table, style=RULED):
    SimpleDocTemplate(file, pagesize=landscape(A4)).build([Table(table, style=style)])


def check_tables():
    writers = {"pdf": write_pdf, "docx": write_docx, "pptx": write_pptx, "xlsx": write_xlsx, "csv": write_csv}
    for seed in range(25):
        table = random_table(Random(seed))
        for kind, write in writers.items():
            write(f"table.{kind}", table)
            assert rows_in(read(f"table.{kind}")) == table, (seed, kind, table, read(f"table.{kind}"))

        for delimiter, encoding in [(";", "cp1252"), ("\t", "utf-16"), (",", "utf-8-sig")]:
            write_csv("table.csv", table, delimiter, encoding)
            assert rows_in(read("table.csv")) == table, (seed, encoding, table, read("table.csv"))

        # With no rules, each row is still one line.
        write_pdf("plain.pdf", table, [])
        lines = [line.split() for line in unescape(read("plain.pdf")).splitlines()]
        assert all(" ".join(row).split() in lines for row in table), (seed, table, read("plain.pdf"))


def check_numbers_in_sheets():
    random = Random(1)
    formats = ["General", "0", "0;[Red]0", "#,##0", "0.00", "0%", "0.0E+00", '#,##0.00 "€"', "# ?/?", "0;;;"]
    numbers = [-5, 1234.5, 0.1 + 0.2, 1e21, 1e-9, *[round(random.uniform(-1e6, 1e6), 6) for _ in range(40)]]
    book = openpyxl.Workbook()
    book.active.append(formats)
    for row, number in enumerate(numbers, 2):
        for column, shown_as in enumerate(formats, 1):
            book.active.cell(row, column, number).number_format = shown_as
    book.active["A2"].comment = Comment("Ask the bosun", "clerk")
    book.create_sheet("Days").append([datetime.date(2026, 2, 28), datetime.time(13, 5), True])
    book.save("numbers.xlsx")

    text = read("numbers.xlsx")
    saved = list(openpyxl.load_workbook("numbers.xlsx").active.values)[1:]
    for row, cells in zip(saved, rows_in(text)[1 : len(numbers) + 1], strict=True):
        for number, cell in zip(row, cells, strict=True):
            found = re.findall(r"-?\d[\d.]*(?:[eE][-+]?\d+)?", cell)
            assert number in map(float, found), (number, cell)
    in_order(text, "Ask the bosun", "Days", "2026-02-28", "13:05", "TRUE")


def check_pdf_pages():
    canvas = Canvas("pages.pdf", pagesize=A4)
    for height, number in [(A4[1] - 3 * cm, "4711"), (3 * cm, "815")]:
        canvas.drawString(2 * cm, height, "Invoice number")
        canvas.drawString(18 * cm, height, number)
    canvas.showPage()

    left = [f"On day {day} the western fleet sailed out at dawn" for day in range(10)]
    right = [f"On day {day} the eastern fleet came home at dusk" for day in range(10)]
    for line, pair in enumerate(zip(left, right, strict=True)):
        canvas.drawString(1 * cm, 700 - 14 * line, pair[0])
        canvas.drawString(11 * cm, 700 - 14 * line, pair[1])
    canvas.showPage()

    prices = [["Rope", "3", "12.50"], ["Sail", "", "480.00"], ["Oar", "2", "9.00"]]
    table = Table(prices, style=RULED)
    table.wrapOn(canvas, 400, 400)
    table.drawOn(canvas, 100, 500)
    canvas.showPage()

    # A PDF has its letters in the order in which they are drawn, from the left.
    sentences = ["הספינה יצאה לים עם שחר", "خرجت السفينة مع الفجر"]
    canvas.setFont("DejaVu", 12)
    for line, sentence in enumerate(sentences):
        canvas.drawRightString(500, 700 - 30 * line, sentence[::-1])
    canvas.freeTextAnnotation("Paid on 3 May", "/Helv 12 Tf 0 g", Rect=(100, 100, 300, 130))
    canvas.save()

    text = read("pages.pdf")
    in_order(text, "Invoice number", "4711", "Invoice number", "815", "age 2", *left, *right, "age 3", "Rope", "age 4")
    in_order(text, "age 4", *sentences, "Paid on 3 May")
    assert rows_in(text) == prices, text


def check_word_symbols():
    document = docx.Document()
    symbol = '<w:t xml:space="preserve">5 </w:t><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t>'
    for inside in [symbol, "<w:t>10</w:t><w:noBreakHyphen/><w:t>20</w:t>"]:
        document.add_paragraph()._p.append(parse_xml(f"<w:r {nsdecls('w')}>{inside}</w:r>"))
    paragraph = document.add_paragraph("10")
    paragraph.add_run("3").font.superscript = True
    paragraph.add_run(" of H")
    paragraph.add_run("2").font.subscript = True
    paragraph.add_run("O")
    document.save("symbols.docx")
    text = read("symbols.docx")
    assert re.search("5 [µμ]g.*10[-‑]20.*10³ of H₂O", text, re.DOTALL), text


def check_slides():
    slides = pptx.Presentation()
    slides.slides.add_slide(slides.slide_layouts[5]).shapes.title.text = "Tides"
    slides.slides.add_slide(slides.slide_layouts[6]).shapes.add_textbox(0, 0, Cm(9), Cm(2)).text = "No title here"
    slides.save("slides.pptx")
    in_order(read("slides.pptx"), "lide 1", "Tides", "lide 2", "No title here")


def check_decimal_commas():
    Path("parts.csv").write_text("Bolt;1,5\nNut;2,25\n")
    text = read("parts.csv")
    assert rows_in(text) == [["Bolt", "1,5"], ["Nut", "2,25"]], text


with new_user():
    output("toolbay", "--root", ".", "install", "documents", "--yes")
    session = Session("toolbay", "--root", ".", "serve")
    check_pdf_pages()
    check_word_symbols()
    check_slides()
    check_decimal_commas()
    check_numbers_in_sheets()
    check_tables()
    session.close()
