"""Workbooks as other programs write them, part by part."""

import io
import zipfile

STRICT = "http://purl.oclc.org/ooxml/officeDocument/relationships"


def cell(value, style=0, at="", kind="", formula=""):
    """Text is inline unless `kind` says otherwise."""
    start = f'<c s="{style}"' + (f' r="{at}"' if at else "")
    if isinstance(value, str) and not kind:
        return f'{start} t="inlineStr"><is><t>{value}</t></is></c>'
    return f'{start} t="{kind or "n"}">{formula and f"<f>{formula}</f>"}<v>{value}</v></c>'


def row(*cells, at=""):
    return f"""<row{at and f' r="{at}"'}>{"".join(cells)}</row>"""


def workbook(*rows, after="", formats=(), texts=(), settings=""):
    """Strict OOXML, with no part at its usual path, and with a chart as its first sheet.

    Style 1 is the first of `formats`, each a code or the number of a built-in one.
    """

    def links(**targets):
        each = (
            f'<Relationship Id="{kind}" Type="{STRICT}/{kind}" Target="{target}"/>'
            for kind, target in targets.items()
        )
        return f"<Relationships>{''.join(each)}</Relationships>"

    ids = {each: each if isinstance(each, int) else 200 + at for at, each in enumerate(formats)}
    codes = (f'<numFmt numFmtId="{n}" formatCode="{code}"/>' for code, n in ids.items() if n >= 200)
    styles = (f'<xf numFmtId="{n}"/>' for n in [0, *ids.values()])
    parts = {
        "_rels/.rels": links(officeDocument="book/main.xml"),
        "book/_rels/main.xml.rels": links(
            chartsheet="chart.xml",
            worksheet="../cells.xml",
            styles="/looks.xml",
            sharedStrings="words.xml",
        ),
        "book/main.xml": f'<x:workbook xmlns:x="x" xmlns:r="{STRICT}"><x:sheets>'
        '<x:sheet name="Chart" r:id="chartsheet"/><x:sheet name="Data" r:id="worksheet"/>'
        f"</x:sheets>{settings}</x:workbook>",
        "book/words.xml": f"<sst>{''.join(f'<si><t>{each}</t></si>' for each in texts)}</sst>",
        "looks.xml": f"<s><numFmts>{''.join(codes)}</numFmts>"
        f"<cellXfs>{''.join(styles)}</cellXfs></s>",
        "cells.xml": f"<worksheet><sheetData>{''.join(rows)}</sheetData>{after}</worksheet>",
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return data.getvalue()
