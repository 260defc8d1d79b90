"""Exhibits as the files of a folder: pictures, tables in CSV, and the page that shows them all."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass

from eftsym.papers.catalogue import PAPERS
from eftsym.papers.exhibit import Drawing, Erratum, Exhibit, Item, Problem, Run
from eftsym.render.figures import figure_bytes, screen_width
from eftsym.render.page import Picture, Section, page
from eftsym.render.report import Block, Code, Table
from eftsym.render.results.reproduce import Reproduced


@dataclass(frozen=True)
class Sheet:
    """An exhibit laid out, with the contents of its files by name."""

    item: Item
    record: Reproduced
    section: Section
    files: dict[str, bytes]


def sheet(item: Item, exhibit: Exhibit, run: Run) -> Sheet:
    files: dict[str, bytes] = {}
    parts: list[Block | Picture] = []
    tables = [part.numbers if isinstance(part, Drawing) else part for part in exhibit.parts]
    for part in exhibit.parts:
        if isinstance(part, Drawing):
            files[f"{item.name}.png"] = figure_bytes(part.figure)
            parts.append(Picture(f"{item.name}.png", part.caption, part.alt, screen_width(part.figure)))
        else:
            parts.append(part)
    for number, table in enumerate((each for each in tables if isinstance(each, Table)), 1):
        files[f"{item.name}{f'.{number}' * (number > 1)}.csv"] = _csv(table)
    lead: list[Block] = []
    title, rest = item.title, []
    if isinstance(item, Erratum):
        title = f"Erratum: {title}"
        verdict = "bears the correction out" if exhibit.confirmed else "DOES NOT bear the correction out"
        lead = [Table([("Printed", item.printed), ("Correction", item.corrected), ("Evidence", verdict)])]
    if isinstance(item, Problem):
        verdict = "bears the answer out" if exhibit.confirmed else "DOES NOT bear the answer out"
        lead = [Table([("Question", item.question), ("Answer", item.answer), ("Evidence", verdict)])]
        lead.append(Code(f"eftsym {' '.join(item.command)}"))
        rest = [f"What stays open: {item.remains}"]
    flags = " --quick" * run.quick + f" --seed {run.seed}" * bool(run.seed)
    closing = Code(f"eftsym reproduce {item.name} -o papers{flags}\n# writes {', '.join(files)}")
    section = Section(title, [*lead, exhibit.summary, *parts, *rest, closing])
    confirmed = None if exhibit.confirmed is None else bool(exhibit.confirmed)
    return Sheet(item, Reproduced(item.name, item.title, tuple(files), exhibit.summary, confirmed), section, files)


def _csv(table: Table) -> bytes:
    """With a byte-order mark, by which spreadsheets know UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows([table.header or ("quantity", "value"), *table.rows])
    return text.getvalue().encode("utf-8-sig")


def index(sheets: Sequence[Sheet], run: Run) -> str:
    papers = " and ".join(f"“{title}” (the {name} paper)" for name, title in PAPERS.items())
    lead = [
        f"Tables, figures, open problems and errata of {papers}. Only printed numbers are stored; all others come from "
        "this run."
    ]
    for kind, words in ((Problem, "answers to open problems"), (Erratum, "errata")):
        if verdicts := [bool(each.record.confirmed) for each in sheets if isinstance(each.item, kind)]:
            lead.append(f"The evidence bears out {sum(verdicts)} of {len(verdicts)} {words}.")
    lead.append(f"Seed {run.seed}. s.e. is a standard error, and z a difference in standard errors.")
    lead += ["This is a quick run: fewer depths, panels and networks than the papers have."] * run.quick
    return page("The two papers, recomputed", [each.section for each in sheets], lead)
