"""How many of the words that LibreOffice finds in Office files are in our texts.

    python -m benchmarks.libreoffice FOLDER [CACHE]

It needs `soffice` on the path. CACHE keeps its conversions between runs.
"""

import contextlib
import re
import subprocess
import sys
import tempfile
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

import voyage_tok
from tests.support.vocabulary import tokenizer_folder

FLAT_FORMATS = {
    **dict.fromkeys("doc docx docm dotx rtf odt".split(), "fodt"),
    **dict.fromkeys("ppt pptx pptm odp".split(), "fodp"),
    **dict.fromkeys("xls xlsx xlsb xlsm ods".split(), "fods"),
}
LOST_SHARE = 0.1
# What we leave out on purpose, and what LibreOffice works out anew, such as today's date.
LEFT_OUT = {
    *"annotation tracked-changes ruby-text object binary-data title desc forms scripts".split(),
    *"note-citation page-number date time header-decl footer-decl date-time-decl".split(),
    *"content-validations index-title-template table-source".split(),
}
FOOTERS = "footer", "header", "date-time", "page-number"
INLINE = re.compile(r"span|a|ruby|ruby-base|soft-page-break|(bookmark|change|fieldmark).*")
WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]{2,}")
MARKUP = re.compile(r"[\xad\u200b*\\]|~~")


def main(folder: Path, cache: Path) -> None:
    files = [each for each in sorted(folder.rglob("*")) if each.suffix[1:] in FLAT_FORMATS]
    texts: dict[str, str] = defaultdict(str)
    refused: set[str] = set()
    vo = voyage_tok.Client(tokenizers=tokenizer_folder())
    for chunk in vo.chunks(files, "voyage-4", on_failure=lambda path, _: refused.add(path)):
        texts[chunk.path] += chunk.text

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for file in files:
        flat = converted(file, cache / file.parent.relative_to(folder) / file.suffix[1:])
        if not flat.exists() or not (theirs := words(shown_text(flat))):
            continue
        lost = theirs - words(texts[str(file)])
        outcome = "whole"
        if str(file) in refused:
            outcome = "refused"
        elif len(lost) > LOST_SHARE * len(theirs):
            outcome = "lost"
            print(f"{file}: lacks {len(lost)} of {len(theirs)}, such as", *sorted(lost)[:5])
        counts[file.suffix[1:]][outcome] += 1
    print("| Format | Files | Refused | Silently lost over a tenth |\n|---|---|---|---|")
    for name, count in [*sorted(counts.items()), ("All", sum(counts.values(), Counter()))]:
        print(f"| {name} | {count.total()} | {count['refused']} | {count['lost']} |")


def converted(file: Path, out: Path) -> Path:
    """Have LibreOffice save a file as flat OpenDocument, unless it has tried before."""
    kind = FLAT_FORMATS[file.suffix[1:]]
    flat, tried = out / f"{file.stem}.{kind}", out / f"{file.stem}.tried"
    if not (flat.exists() or tried.exists()):
        out.mkdir(parents=True, exist_ok=True)
        tried.touch()
        command = ["soffice", "--headless", "--convert-to", kind, "--outdir", out, file]
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run(command, stdout=subprocess.DEVNULL, check=False, timeout=120)
    return flat


def words(text: str) -> set[str]:
    """Give the distinct words of letters. Each Chinese or Japanese character is one."""
    return set(WORD.findall(unicodedata.normalize("NFKC", MARKUP.sub("", text)).lower()))


def shown_text(flat: Path) -> str:
    try:
        root = ElementTree.parse(flat).getroot()
    except ElementTree.ParseError:
        return ""
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()}
    return ShownText(root).text


class ShownText:
    """The text of a document's body, without what is hidden or deleted."""

    def __init__(self, root: ElementTree.Element) -> None:
        self._hiding_styles = {
            style.get("name")
            for style in root.iter("style")
            if any(each.get("display") in ("none", "false") for each in style)
        }
        self._deletions = {each.get("id") for each in root.iterfind(".//changed-region[deletion]")}
        self._is_deleted = False
        self._pieces: list[str] = []
        for table in root.iterfind("body/spreadsheet/table"):
            empty_hidden_columns(table)
        self._walk(root.findall("body")[0])
        self.text = "".join(self._pieces)

    def _walk(self, element: ElementTree.Element) -> None:
        if element.get("change-id") in self._deletions:
            self._is_deleted = element.tag == "change-start"
        if self._is_left_out(element):
            return
        edge = "" if INLINE.fullmatch(element.tag) else " "
        self._add(edge + (element.text or ""))
        for child in element:
            self._walk(child)
            self._add(child.tail or "")
        self._add(edge)

    def _add(self, text: str) -> None:
        if not self._is_deleted:
            self._pieces.append(text)

    def _is_left_out(self, element: ElementTree.Element) -> bool:
        is_worked_out = (
            "formula" in element.attrib or element.get("value-type", "string") != "string"
        )
        return (
            element.tag in LEFT_OUT
            or element.find("table-source") is not None
            or element.get("style-name") in self._hiding_styles
            or element.get("visibility") in ("collapse", "filter")
            or element.get("class") in FOOTERS
            or (element.tag == "table-cell" and is_worked_out)
        )


def empty_hidden_columns(table: ElementTree.Element) -> None:
    is_hidden: list[bool] = []
    for column in table.iter("table-column"):
        repeats = int(column.get("number-columns-repeated", 1))
        is_hidden += [column.get("visibility") == "collapse"] * repeats
    for row in table.iter("table-row") if any(is_hidden) else ():
        place = 0
        for cell in row:
            repeats = int(cell.get("number-columns-repeated", 1))
            if place < len(is_hidden) and is_hidden[place]:
                cell.clear()
            place += repeats


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2] if sys.argv[2:] else scratch))
