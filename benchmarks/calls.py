"""Every public call and command, on a short input, a typical one and ten times that."""

import datetime
import json
import tempfile
from pathlib import Path

from . import chat, contenders, inputs, metering
from .contenders import MODEL, MULTIMODAL
from .harness import NEW, OLD, best_process, in_new_process, process, python, seconds, steady, times
from .processes import COMMAND, SCRIPT

HEADER = "Call", "Input", "On 1.x", "On 0.23", "Official SDK", "Fastest other", "Lead over the SDK"
SIZES = {"short": 80, "typical": 100_000, "10 times": 1_000_000}
_TURNS = {"short": 0, "typical": 3, "10 times": 30}
_LEDGER_ROWS = {"short": 1, "typical": 10_000, "10 times": 100_000}
_PIPELINE = "examples/pipeline.py"
_REPLY = '<tool_call>\n{"name": "wind", "arguments": {"place": "Oslo, Norway"}}\n</tool_call>\n'


class Given:
    """One size of every kind of input."""

    def __init__(self, size):
        from PIL import Image

        self.text = inputs.page(SIZES[size]).read_text(encoding="utf-8")
        self.texts = inputs.chunks(self.text, 1_000)
        scale = max(1, len(self.texts) // 10)
        self.captioned = [[text, Image.open(inputs.photo(320, 240))] for text in self.texts[:scale]]
        self.clip = inputs.clip(max(2, scale * 2))
        self.folder = folder(size)
        self.messages = chat.conversations(1, _TURNS[size])[0]
        self.reply = _REPLY * max(1, _TURNS[size])
        vectors = [{"embedding": [0.0123456789] * 1_024}] * len(self.texts)
        self.response = json.dumps({"data": vectors, "model": MODEL, "usage": {"total_tokens": 1}})


def folder(size):
    return inputs.documents(SIZES[size], min(SIZES[size], 5_000))


def _read_all(path):
    return [file.read_text(encoding="utf-8") for file in path.rglob("*.md")]


def _sdk_calls(client, given, video):
    return {
        "`count_tokens`": lambda: client.count_tokens(given.texts, MODEL),
        "`tokenize`": lambda: client.tokenize(given.texts, MODEL),
        "`tokenize`, `.tokens` read": lambda: [
            e.tokens for e in client.tokenize(given.texts, MODEL)
        ],
        "`tokenize`, `.offsets` read": lambda: [
            e.offsets for e in client.tokenize(given.texts, MODEL)
        ],
        "`count_usage`": lambda: client.count_usage(given.captioned, MULTIMODAL),
        "`Video.from_path`": lambda: video.from_path(given.clip, model=MULTIMODAL).num_pixels,
    }


def _chat_calls(model, given, get_json_schema):
    ids = model.apply_chat_template(given.messages)["input_ids"]
    return {
        "`apply_chat_template`": lambda: model.apply_chat_template(
            given.messages, tools=chat.TOOLS
        ),
        "`chat.decode`": lambda: model.decode(ids),
        "`get_json_schema`": lambda: get_json_schema(chat.search),
    }


def _traffic_calls(given):
    """Requests that the mock answers. The second is cut into ten, by a low cap on inputs."""
    import httpx

    import voyage_tok
    from tests.metering.samples import catalog_with

    url = f"{voyage_tok.MockVoyage().__enter__().url}/embeddings"
    request = {"model": MODEL, "input": given.texts[:1_000], "encoding_format": "base64"}
    catalog = catalog_with(inputs.FOLDER, request_inputs=max(1, len(given.texts) // 10))
    plain = httpx.Client()
    metered = httpx.Client(transport=voyage_tok.Meter(catalog=catalog).transport())
    return {
        "A request to `MockVoyage`": lambda: plain.post(url, json=request).raise_for_status(),
        "The same, metered and split": lambda: metered.post(url, json=request).raise_for_status(),
    }


def ours(given):
    import voyage_tok

    vo, model, meter = contenders.ours(), chat.loaded("ours"), voyage_tok.Meter()
    count = vo.counter(MODEL)
    return (
        _sdk_calls(vo, given, voyage_tok.Video)
        | {
            "`token_counts`": lambda: vo.token_counts(given.texts, MODEL),
            "`counter`": lambda: count(given.text),
            "`truncate`": lambda: vo.truncate(given.text, MODEL, len(given.text) // 10),
            "`split`": lambda: vo.split(given.text, MODEL, 512),
            "`estimate`": lambda: vo.estimate(given.texts, MODEL),
            "`batches`": lambda: list(vo.batches(given.texts, MODEL)),
            "`scan`": lambda: vo.scan(given.folder, MODEL),
            "`chunks`": lambda: list(vo.chunks(given.folder, MODEL, chunk_tokens=512)),
            "`chunks`, `splitter=`": lambda: list(
                vo.chunks(given.folder, MODEL, splitter=lambda text: inputs.chunks(text, 2_000))
            ),
            "`batches` of `chunks`": lambda: list(
                vo.batches(vo.chunks(given.folder, MODEL, chunk_tokens=512), MODEL)
            ),
            "`expand_wildcards`": lambda: voyage_tok.expand_wildcards(given.folder / "**/*.md"),
            "`Meter.record`": lambda: meter.record(given.response),
            "`Meter.set_budget`": lambda: meter.set_budget(10**6),
            "`model`, `models`": lambda: (vo.model(MODEL), vo.models()),
            "`chat.count`": lambda: model.count(given.messages, chat.TOOLS).total,
            "`chat.parse_response`": lambda: model.parse_response(given.reply),
        }
        | _chat_calls(model, given, voyage_tok.get_json_schema)
        | _traffic_calls(given)
    )


def official(given):
    """Where the SDK has no such call, the nearest thing that a user would write on it."""
    from voyageai.video_utils import Video

    client = contenders.official()

    def truncate():
        offsets = client.tokenize([given.text], MODEL)[0].offsets
        return given.text[: offsets[len(given.text) // 10][0]]

    return _sdk_calls(client, given, Video) | {
        "`token_counts`": lambda: list(map(len, client.tokenize(given.texts, MODEL))),
        "`counter`": lambda: client.count_tokens([given.text], MODEL),
        "`truncate`": truncate,
        "`estimate`": lambda: client.count_tokens(given.texts, MODEL),
        "`scan`": lambda: client.count_tokens(_read_all(given.folder), MODEL),
    }


def bare(given):
    tokenizer = contenders.bare()

    def counts(texts=given.texts):
        return list(map(len, tokenizer.encode_batch(texts)))

    def tokens():
        return list(map(tokenizer.decode_tokens, tokenizer.encode_batch(given.texts)))

    calls = {
        "`count_tokens`": counts,
        "`token_counts`": counts,
        "`estimate`": counts,
        "`tokenize`": lambda: tokenizer.encode_batch(given.texts),
        "`tokenize`, `.tokens` read": tokens,
        "`counter`": lambda: len(tokenizer.encode(given.text)),
        "`truncate`": lambda: tokenizer.decode(
            tokenizer.encode(given.text).ids[: len(given.text) // 10]
        ),
        "`scan`": lambda: counts(_read_all(given.folder)),
    }
    return {f"{call}|bare 1.x": work for call, work in calls.items()}


def others(given):
    from transformers.utils import get_json_schema

    model, batcher = chat.loaded("transformers"), contenders.langchain_batcher()
    calls = _chat_calls(model, given, get_json_schema)
    calls["`chat.count`"] = calls["`apply_chat_template`"]
    field = {"open": "<tool_call>", "close": "</tool_call>", "content": "json", "repeats": True}
    schema = {"start_anchor": "assistant\n", "fields": {"tool_calls": field}}
    calls["`chat.parse_response`"] = lambda: model.parse_response(given.reply, schema, prefix="")
    splitters = contenders.splitters(512).items()
    return (
        {f"{call}|transformers": work for call, work in calls.items()}
        | {f"`split`|{name}": lambda split=split: split(given.text) for name, split in splitters}
        | {"`batches`|langchain-voyageai": lambda: batcher(given.texts)}
        | {"`Meter.record`|json.loads": lambda: json.loads(given.response)["usage"]}
    )


def time_calls(who, size):
    return {call: steady(work) for call, work in globals()[who](Given(size)).items()}


def _time_commands(size, out):
    """Whole processes, in the shape of time_calls: for 1.x, 0.23, the SDK and the others."""
    page, request = inputs.page(SIZES[size]), chat.request(_TURNS[size])
    ledger, requests = out / "spend.db", out / "requests"
    in_new_process(NEW, metering.fill, str(ledger), _LEDGER_ROWS[size])
    commands = {
        "count": ([page], ["count", page]),
        "tokens": ([page, "--ids"], ["tokens", page]),
        "truncate": ([page, "-n", 500], ["truncate", page]),
        "estimate": ([folder(size)], ["count", folder(size)]),
        "batch": ([folder(size), "--out", requests, "--force"], ["count", folder(size)]),
        "run": (["--mock", "--yes", "--", python(NEW), _PIPELINE, page], None),
        "usage": ([ledger, "--by", "tenant"], None),
        "budget": ([ledger, 50, "--period", "month", "--tag", "tenant=*"], None),
        "unsettled": ([ledger], None),
        "chat": ([request, "-m", chat.chat_model()], None),
        "models": ([], None),
        "download": ([MODEL, "--to", out], None),
    }
    new, old, sdk, other = {}, {}, {}, {}
    for command, (arguments, script) in commands.items():
        name = f"`voyage-tok {command}`"
        for line, results in ((NEW, new), (OLD, old)):
            results[name] = best_process(line, *COMMAND, command, *arguments, runs=3)[0]
        if script:
            sdk[name] = best_process(OLD, SCRIPT, "official", *script, runs=3)[0]
            other[f"{name}|bare 1.x"] = best_process(NEW, SCRIPT, "bare", *script, runs=3)[0]
    # Only the first of these has rows to delete, so it runs once.
    tomorrow = datetime.date.today() + datetime.timedelta(1)
    pruned = process(NEW, *COMMAND, "prune", ledger, "--before", tomorrow)[0]
    new["`voyage-tok prune`"] = pruned
    theirs = best_process(OLD, "-c", chat.THEIRS, chat.chat_model(), request, runs=3)
    return new, old, sdk, other | {"`voyage-tok chat`|transformers": theirs[0]}


def rows():
    table = {}
    for size in SIZES:
        new, old, sdk, other, rest = (
            in_new_process(line, time_calls, who, size)
            for line, who in (
                (NEW, "ours"),
                (OLD, "ours"),
                (OLD, "official"),
                (NEW, "bare"),
                (OLD, "others"),
            )
        )
        other |= rest
        with tempfile.TemporaryDirectory() as out:
            for results, more in zip(
                (new, old, sdk, other), _time_commands(size, Path(out)), strict=True
            ):
                results |= more
        for call in new:
            if size == "short" or call not in _SIZELESS:
                table.setdefault(call, []).append(
                    _row(call, size, new[call], old.get(call), sdk.get(call), other)
                )
    return [row for group in table.values() for row in group]


_SIZELESS = (
    "`Meter.set_budget`",
    "`get_json_schema`",
    "`model`, `models`",
    "`voyage-tok models`",
    "`voyage-tok download`",
)


def _row(call, size, new, old, sdk, other):
    rivals = [
        (time, key.partition("|")[2]) for key, time in other.items() if key.startswith(f"{call}|")
    ]
    return (
        call if size == "short" else "",
        "" if call in _SIZELESS else size,
        seconds(new),
        seconds(old) if old else "",
        seconds(sdk) if sdk else "",
        f"{seconds(min(rivals)[0])}, {min(rivals)[1]}" if rivals else "",
        f"{times(sdk / new)}, {times(sdk / old)}" if sdk else "",
    )
