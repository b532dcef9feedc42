"""The table of formats. A file's extension chooses its row, and the row names its reader."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, Literal, NamedTuple

from ..catalog import Model
from ..error import InvalidRequestError
from ..find.omission import Omission
from .source import ByteRanges, Content, Note, Source, Span

Holds = Literal["text", "pages", "text and images", "image", "video", "nothing"]


class Format(NamedTuple):
    """A kind of file, and how it is read.

    Attributes:
        reader: "module.function", from a `Source` to its contents. Imported at first use.
        parts: "module.function" behind `spans`, if parts of a file can be read apart.
        holds: "pages" are text for a text model, and images for a model that takes them.
            Of "text and images", a text model gets only the text.
        weight: The work of reading a byte, as so many bytes of plain text.
        streams: Whether it is read from start to end, and so needs no seeking.
        isolated: Whether the reader hands its work to a process of its own.
        is_plain: Whether a file is one text, its decoded bytes.
        has_fields: Whether it holds records, whose text `field` chooses.
        shows_text: Whether its text stands in its stored bytes.
        exact_spans: Whether its spans together give the very inputs of the whole file.
        unit: What its rows are called.
        omission: Why such a file is not even opened, for the formats that have no reader.
    """

    name: str
    extensions: str
    reader: str | Callable[[Source], Iterable[Content]]
    parts: str | None = None
    holds: Holds = "text"
    weight: float = 1
    streams: bool = False
    isolated: bool = False
    is_plain: bool = False
    has_fields: bool = False
    shows_text: bool = False
    exact_spans: bool = True
    unit: str = "row"
    omission: Omission | None = None

    @property
    def is_unknown(self) -> bool:
        """Whether it stands for the extensions that are in no row, and for files with none."""
        return self.name == _UNKNOWN.name

    def read(self, source: Source) -> Iterator[Content]:
        """Read a file, or the span of it that `source` names."""
        kind = self
        if self.is_unknown and not source.extension and not source.span:
            name, source = _function("nameless.format_by_content")(source)
            kind = FORMATS.get(name, self)
            if name and not source.is_stdin:
                yield Note(f"has no extension, and was read as {name} by its content.")
        if source.reading.wanted and not kind.has_fields:
            yield kind._note_on_fields(source)
        reader = _function(kind.reader) if isinstance(kind.reader, str) else kind.reader
        yield from reader(source)

    def _note_on_fields(self, source: Source) -> Note:
        """Say that the file has no fields. Fail if the option would then apply to nothing."""
        reading = source.reading
        option = "--field" if reading.template is None else "--template"
        what = "plain text" if self.is_plain else self.name
        if source.named and not reading.has_tables:
            raise InvalidRequestError(
                f"is read as {what}, which has no field {reading.wanted[0][:60]!r}. Leave out "
                f"{option} to count all of it, or name the kind of table with --format."
            )
        return Note(f"is read as {what}, so all of it was counted, whatever {option} says.")

    def spans(self, source: Source, size: int) -> list[Span] | ByteRanges:
        """Cut a file into parts of about `size` bytes, or say where it can be cut.

        The list is empty if the file must be read whole.
        """
        if not self.parts:
            return []
        if self.is_unknown and not source.extension:
            name, _ = _function("nameless.format_by_content")(source)
            source.file.seek(0)
            if name:
                return []
        spans: list[Span] | ByteRanges = _function(self.parts)(source, size)
        return spans

    def unwanted_by(self, model: Model) -> Omission | None:
        """Say why such a file is not opened for this model, if it isn't."""
        if self.holds in ("image", "video") and not getattr(model, self.holds):
            what = "an image" if self.holds == "image" else "a video"
            return Omission(f"is {what}, which {model.name} doesn't take.")
        return self.omission

    def gives_images_to(self, model: Model) -> bool:
        return self.holds in ("pages", "text and images") and model.image is not None

    def needs_tokenizer(self, model: Model) -> bool:
        return self.holds in ("text", "text and images") or (
            self.holds == "pages" and not model.image
        )


def _unread(extensions: str, reason: str, failed: bool, holds: Holds = "nothing") -> Format:
    return Format("other", extensions, "", holds=holds, weight=0, omission=Omission(reason, failed))


def _failed(what: str, extensions: str, fix: str) -> Format:
    reason = f"is {what} that isn't read. {fix}, or pass your own reader (extract=)."
    return _unread(extensions, reason, True)


def _skipped(what: str, extensions: str) -> Format:
    return _unread(extensions, f"is {what}, which holds no text to send.", False)


_PLAIN: dict[str, Any] = {"streams": True, "is_plain": True, "exact_spans": False}
_TABLE: dict[str, Any] = {"streams": True, "has_fields": True, "shows_text": True}
_DELIMITED: dict[str, Any] = {**_TABLE, "exact_spans": False}
_COLUMNS: dict[str, Any] = {"holds": "text and images", "has_fields": True}
_OFFICE: dict[str, Any] = {"reader": "documents.office.read", "isolated": True}
_READ = (
    Format(
        "text",
        "txt text md markdown rst log xml tex",
        "text.read",
        "text.spans",
        shows_text=True,
        **_PLAIN,
    ),
    Format("csv", "csv", "tables.delimited.read", "tables.delimited.spans", **_DELIMITED),
    Format(
        "tsv", "tsv tab", "tables.delimited.read_tsv", "tables.delimited.tsv_spans", **_DELIMITED
    ),
    Format("json", "json", "tables.jsonfiles.read", **_TABLE),
    Format(
        "jsonl",
        "jsonl ndjson",
        "tables.jsonlines.read",
        "tables.jsonlines.spans",
        unit="line",
        **_TABLE,
    ),
    Format("bson", "bson", "tables.bson.read", streams=True, has_fields=True),
    Format("parquet", "parquet pq", "tables.parquet.read", "tables.parquet.spans", **_COLUMNS),
    Format(
        "arrow", "arrow arrows feather ipc", "tables.arrow.read", "tables.arrow.spans", **_COLUMNS
    ),
    Format(
        "spreadsheet",
        "xlsx xlsm xlsb xltx xltm xls xlt ods ots",
        "tables.spreadsheet.read",
        isolated=True,
        has_fields=True,
        weight=20,
    ),
    Format("word", "docx docm dotx dotm doc odt ott", weight=12, **_OFFICE),
    Format("slides", "pptx pptm ppsx ppsm potx potm ppt pps odp otp", weight=4, **_OFFICE),
    Format("rtf", "rtf", weight=5, **_OFFICE),
    Format("epub", "epub", weight=7, **_OFFICE),
    Format(
        "pdf", "pdf", "documents.pdf.read", holds="pages", weight=12, isolated=True, unit="page"
    ),
    Format("html", "html htm xhtml shtml", "documents.html.read", weight=3, isolated=True),
    Format("notebook", "ipynb", "documents.notebook.read"),
    Format("mail", "eml mht mhtml", "documents.mail.read", weight=8, isolated=True),
    Format(
        "mbox",
        "mbox mbx",
        "documents.mbox.read",
        "documents.mbox.spans",
        weight=8,
        streams=True,
        isolated=True,
        unit="message",
    ),
    Format(
        "image",
        "png apng jpg jpeg jpe jfif mpo webp gif bmp tif tiff heic heif avif",
        "media.read_image",
        holds="image",
        weight=0,
    ),
    Format(
        "video",
        "mp4 m4v mov webm mkv avi wmv flv mpg mpeg 3gp ogv m2ts",
        "media.read_video",
        holds="video",
        weight=0,
    ),
)
# Extensions that text files share (.key, .dot, .pot, .pub, .obj, .pt) are left to their content.
_UNREAD = (
    _failed("mail in a format", "msg oft pst ost olm emlx nsf tnef", "Export it as .eml or .mbox"),
    _failed(
        "a document in a format",
        "pages numbers one onepkg wpd wps wri hwp hwpx xps oxps ps djvu djv chm indd "
        "vsd vsdx mpp odg sxw sxc sxi fodt fods fodp webarchive",
        "Export it as PDF or in an Office format",
    ),
    _failed("a book in a format", "mobi azw azw3 kfx fb2 cbz cbr", "Convert it to EPUB"),
    _failed("an archive of a kind", "7z rar cab iso dmg lz lz4 lzma br z warc", "Unpack it"),
    _failed(
        "data in a format",
        "sqlite sqlite3 duckdb mdb accdb dbf avro orc h5 hdf5 pkl pickle rds rdata sav dta "
        "sas7bdat tfrecord tfrecords msgpack",
        "Export it as Parquet, JSON Lines or CSV",
    ),
    _skipped("a font", "ttf ttc otf woff woff2 eot pfb"),
    _skipped("an icon", "ico icns cur"),
    _skipped(
        "a compiled program or a part of one",
        "exe dll so dylib o a ko rlib rmeta pyc pyo pyd class jar war dex wasm node beam "
        "elc mo msi apk ipa deb rpm whl egg nupkg",
    ),
    _skipped("a model's weights or an array", "safetensors gguf onnx tflite ckpt npy npz"),
    _skipped("sound", "mp3 wav flac ogg oga opus m4a m4b aac wma aif aiff amr mid midi"),
    _unread(
        "svg svgz eps ai psd xcf emf wmf tga dds exr jp2 jxl dng cr2 cr3 nef arw",
        "is a picture in a format that Voyage doesn't take. Export it as PNG or JPEG.",
        True,
        "image",
    ),
)
# Code, mostly: text, unless it is binary.
_UNKNOWN = Format("other text", "", "text.read_unknown", "text.spans", **_PLAIN)

FORMATS = {row.name: row for row in _READ}
_BY_EXTENSION = {f".{each}": row for row in _UNREAD + _READ for each in row.extensions.split()}


def format_of(extension: str) -> Format:
    return _BY_EXTENSION.get(extension, _UNKNOWN)


def format_named(name: str) -> Format:
    """Find the format that the `format` option means: by its name, or any of its extensions."""
    word = str(name).lower().lstrip(".")
    row = FORMATS.get(word) or FORMATS.get(format_of(f".{word}").name)
    if not row:
        raise InvalidRequestError(
            f"format is {name!r}. Pass one of {', '.join(FORMATS)}, or an extension such as docx."
        )
    return row


@cache
def _function(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(import_module(f".{module}", __package__), function)
