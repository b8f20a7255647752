"""Seeded tables, the writers that put them in files, and the reading of a table back from Markdown."""

import csv
import re

import docx
import openpyxl
import pptx
from pptx.util import Cm

WORDS = ["Rope", "Sail", "Oar", "café", "Größe", "µg", "north wind", "A|B", "x_y", "<b>", "R&D", "#3", "naïve", "2*3*4"]


def random_number(random):
    whole = random.randrange(10 ** random.randint(1, 9))
    forms = [
        f"{whole}",
        f"-{whole + 1}",
        f"{whole}.50",
        f"{whole:,}.25",
        f"0{whole}",
        f"{whole}%",
        f"€{whole}",
        f"±{whole}",
    ]
    return random.choice([*forms, f"{whole}-{whole + 9}", f"({whole})", f"{whole}.", f"+{whole}"])


def random_table(random):
    """A header, and rows that start with a name. Some other cells are empty."""
    columns = random.randint(2, 5)
    table = [[f"Head{column}" for column in range(columns)]]
    for row in range(random.randint(2, 12)):
        values = [random.choice(["", random.choice(WORDS), *[random_number(random)] * 3]) for _ in range(columns - 1)]
        table.append([f"{random.choice(WORDS)} {row}", *values])
    return table


def unescape(markdown):
    return re.sub(r"\\([^\w\s]|_)", r"\1", markdown)


def rows_in(markdown):
    """The rows of every table, but for rules and empty headers."""
    lines = [line.strip() for line in markdown.splitlines() if line.startswith("|")]
    rows = [[unescape(cell.strip()) for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
    return [row for row in rows if any(cell.strip("-:") for cell in row)]


def write_docx(file, table):
    document = docx.Document()
    written = document.add_table(len(table), len(table[0]))
    written.style = "Table Grid"
    fill(written, table)
    document.save(file)


def write_pptx(file, table):
    slides = pptx.Presentation()
    shapes = slides.slides.add_slide(slides.slide_layouts[6]).shapes
    fill(shapes.add_table(len(table), len(table[0]), Cm(1), Cm(1), Cm(23), Cm(16)).table, table)
    slides.save(file)


def fill(written, table):
    for row, values in enumerate(table):
        for column, value in enumerate(values):
            written.cell(row, column).text = value


def write_xlsx(file, table):
    book = openpyxl.Workbook()
    for row in table:
        book.active.append([value if value != "" else None for value in row])
    book.save(file)


def write_csv(file, table, delimiter=",", encoding="utf-8"):
    with open(file, "w", newline="", encoding=encoding) as written:
        csv.writer(written, delimiter=delimiter).writerows(table)
