"""The same text, ids, schemas and parses as transformers, or an error where it errs."""

import dataclasses
import enum
import re
import typing
from datetime import datetime
from types import MappingProxyType

import pytest
from hypothesis import given
from hypothesis import strategies as st

import voyage_tok
from voyage_tok.chat.sandbox import environment
from voyage_tok.error import InvalidRequestError

from . import published
from .samples import (
    HELLO,
    PLAIN,
    QUESTION,
    RAW_TOOL,
    SMOLLM2,
    TOOLS,
    WITH_TOOLS,
    added,
    small_tokenizer,
    with_call,
)

transformers = pytest.importorskip("transformers")
template_utils = pytest.importorskip("transformers.utils.chat_template_utils")

FAILS = "an error"


def outcome(expected_error, function, *args, **kwargs):
    try:
        result = function(*args, **kwargs)
    except expected_error:
        return FAILS
    # Unlike ==, repr tells 1 from True and one order of keys from another.
    return repr(dict(result) if hasattr(result, "keys") else result)


def agree(ours, theirs, *args, **kwargs):
    result = outcome(InvalidRequestError, ours, *args, **kwargs)
    assert result == outcome(Exception, theirs, *args, **kwargs)
    return result


def load(folder):
    return transformers.TokenizersBackend.from_pretrained(folder)


@pytest.fixture(scope="module")
def oracle(folder):
    return load(folder)


@pytest.fixture(autouse=True)
def frozen_time(monkeypatch):
    class Frozen(datetime):
        @classmethod
        def now(cls):
            return cls(2026, 3, 4, 5, 6, 7)

    monkeypatch.setattr(environment, "datetime", Frozen)
    monkeypatch.setattr(template_utils, "datetime", Frozen)


PARTS = [{"role": "user", "content": [{"type": "text", "text": "Hi "}, {"type": "image"}]}]
STARTED = [*QUESTION, {"role": "assistant", "content": "It is ", "reasoning": "Hm, "}]
REQUESTS = [
    (QUESTION, {"tools": TOOLS, "add_generation_prompt": True}),
    (QUESTION[1:], {"tools": TOOLS, "enable_thinking": False}),
    (with_call(), {"tools": TOOLS, "add_generation_prompt": True}),
    (with_call(content=None, thinking="I should look."), {"tools": TOOLS}),
    (with_call('{"location": "Bern"}'), {"tools": TOOLS}),
    (QUESTION, {"tools": [RAW_TOOL]}),
    (QUESTION, {"tools": [RAW_TOOL["function"]]}),
    (QUESTION, {"tools": [], "documents": [{"title": "Sky", "text": "It is blue."}]}),
    (PARTS, {}),
    (STARTED, {"continue_final_message": True}),
    (STARTED, {"continue_final_message": "reasoning_content"}),
]


def test_every_published_template(chat, oracle):
    templates = published.chat_templates()
    rendered = 0
    for name, source in templates.items():
        for messages, options in REQUESTS:
            for tokenize in (False, True):
                arguments = {"chat_template": source, "tokenize": tokenize, **options}
                try:
                    result = agree(
                        chat.apply_chat_template, oracle.apply_chat_template, messages, **arguments
                    )
                except AssertionError as error:
                    raise AssertionError(f"{name} differs on {messages} {options}") from error
            rendered += result != FAILS
    assert len(templates) > 200
    assert rendered > len(templates) * len(REQUESTS) * 0.6


@pytest.mark.network
def test_smollm2_from_the_hub():
    ours, theirs = voyage_tok.Client().chat(SMOLLM2), load(SMOLLM2)
    for source in (None, published.chat_templates()["qwen3"]):
        for messages, options in REQUESTS:
            pair = ours.apply_chat_template, theirs.apply_chat_template
            agree(*pair, messages, chat_template=source, **options)


class Colour(enum.StrEnum):
    RED = "red"


@dataclasses.dataclass
class Turn:
    role: str
    content: object
    tool_calls: object = None


@pytest.mark.parametrize(
    "source",
    [
        "{{ messages }}{{ tools }}{{ documents }}{{ extra }}{{ bos_token }}{{ pad_token }}",
        "{{ messages | tojson(indent=1, sort_keys=true) }}{{ tools | tojson(true) }}",
        "{{ tools | map('tojson') | join }}{{ tools[0] | tojson(separators=(',', ':')) }}",
        "{% generation %}{% set x = 1 %}{{ x }}{% endgeneration %}{{ x }}",
        "{% for i in range(5) %}{% if i == 3 %}{% break %}{% endif %}{{ loop.index }}{% endfor %}",
        "{{ dict(a=1) }}{{ dict.fromkeys('ab') }}{{ strftime_now('%c') }}\r\n{{ 'é' | indent }}\n",
        "{{ messages[0].items() | list }}{{ messages[0].nothing }}{{ messages[0].copy() }}",
        "{{ '{0.role}'.format(messages[0]) }}{{ namespace(self=1).self }}{{ namespace().x }}",
        "{% macro m(a, b=2) %}{{ a }}{{ b }}{{ kwargs }}{% endmacro %}"
        "{% for x in 'ab' %}{{ m(x) }}{{ m(1, c=x) }}{{ x.upper() }}{% endfor %}",
        "{{ messages[0].pop('role') }}",
        "{{ messages[0].__class__ }}|{{ messages[0].update }}|{{ dict.update }}",
        "{{ namespace(_a=1) }}",
        "{{ nothing.deeper }}",
        "{% if %}",
    ],
)
def test_template_language_and_rich_inputs(chat, oracle, source):
    numpy = pytest.importorskip("numpy")
    rich = [Colour.RED, numpy.bool_(False), numpy.float32(0.5), (1, None), b"x", {2: object()}]
    messages = [MappingProxyType(HELLO[0]), Turn("assistant", rich)]
    options = {"tools": TOOLS, "chat_template": source, "extra": rich, "tokenize": False}
    agree(chat.apply_chat_template, oracle.apply_chat_template, messages, **options)


@pytest.mark.parametrize("options", [{}, {"return_dict": False}, {"tokenize": False}])
def test_batches(chat, oracle, options):
    pair = chat.apply_chat_template, oracle.apply_chat_template
    assert agree(*pair, [QUESTION, with_call()], TOOLS, **options) != FAILS


def token_object(content, **flags):
    return {"__type": "AddedToken", **added(content, **flags)}


@pytest.mark.parametrize(
    ("config", "files"),
    [
        ({"added_tokens_decoder": {"900": added("<b>"), "800": added("<a>", special=False)}}, {}),
        ({"added_tokens_decoder": {"1": added("<|im_end|>", lstrip=True, rstrip=True)}}, {}),
        ({"added_tokens_decoder": {"1": {"content": "<a>"}}, "eos_token": "<a>"}, {}),
        ({"added_tokens_decoder": {}}, {"special_tokens_map.json": {"eos_token": "<a>"}}),
        ({"pad_token": "<a>", "bos_token": "<b>", "unk_token": None, "eos_token": "he"}, {}),
        ({"eos_token": token_object("<a>", lstrip=True), "add_bos_token": True}, {}),
        ({"image_token": "<a>", "audio_token": token_object("<b>"), "eos_token": "<c>"}, {}),
        (
            {"extra_special_tokens": {"image_token": "<b>"}, "additional_special_tokens": ["<a>"]},
            {},
        ),
        ({"extra_special_tokens": ["<b>"], "additional_special_tokens": ["<a>"]}, {}),
        ({"extra_special_tokens": {}, "additional_special_tokens": ["<b>", "<a>"]}, {}),
        ({"eos_token": "<a>"}, {"special_tokens_map.json": {"eos_token": added("<b>")}}),
        ({}, {"special_tokens_map.json": {"additional_special_tokens": ["<c>", "<a>"]}}),
        (
            {"additional_special_tokens": ["<b>"]},
            {"special_tokens_map.json": {"additional_special_tokens": ["<a>"]}},
        ),
        (
            {"extra_special_tokens": ["<b>"], "image_token": "<c>"},
            {"special_tokens_map.json": {"extra_special_tokens": ["<a>"], "image_token": "<a>"}},
        ),
        ({"eos_token": "<a>"}, {"added_tokens.json": {"<a>": 901, "<b>": 900}}),
        ({"split_special_tokens": True, "added_tokens_decoder": {"9": {"content": "<a>"}}}, {}),
        ({"split_special_tokens": True, "eos_token": "he", "bos_token": "<b>"}, {}),
        ({"model_input_names": ["input_ids", "token_type_ids"]}, {}),
        (
            {
                "clean_up_tokenization_spaces": True,
                "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output": True,
            },
            {},
        ),
    ],
)
def test_configured_tokens(small_model, config, files):
    source = PLAIN + "{{ [bos_token, eos_token, pad_token, image_token, audio_token] | join }}"
    folder = small_model(files, chat_template=source, **config)
    ours, theirs = voyage_tok.Client().chat(folder), load(folder)
    messages = [{"role": "user", "content": "the <a> <b>x<c> <|im_end|> do n't , it ' s ."}]
    assert agree(ours.apply_chat_template, theirs.apply_chat_template, messages) != FAILS
    ids = ours.apply_chat_template(messages, return_dict=False)
    for skip in (False, True):
        assert agree(ours.decode, theirs.decode, ids, skip_special_tokens=skip) != FAILS


def test_stored_padding_and_truncation_are_off(small_model):
    padding = {"strategy": {"Fixed": 90}, "direction": "Right", "pad_to_multiple_of": None}
    tokenizer = small_tokenizer() | {
        "padding": padding | {"pad_id": 0, "pad_type_id": 0, "pad_token": "<a>"},
        "truncation": {"max_length": 3, "strategy": "LongestFirst", "stride": 0},
    }
    folder = small_model(None, tokenizer, chat_template=PLAIN + "{{ pad_token }}")
    ours, theirs = voyage_tok.Client().chat(folder), load(folder)
    assert agree(ours.apply_chat_template, theirs.apply_chat_template, HELLO) != FAILS


NAMED = [{"name": name, "template": f"config {name}"} for name in ("default", "tool_use", "rag")]


@pytest.mark.parametrize("configured", [None, "config", NAMED, NAMED[1:]])
@pytest.mark.parametrize(
    "files",
    [
        [],
        ["chat_template.jinja"],
        ["additional_chat_templates/rag.jinja"],
        ["chat_template.jinja", "additional_chat_templates/tool_use.jinja"],
    ],
)
def test_choice_of_template(small_model, configured, files):
    folder = small_model({name: name for name in files}, chat_template=configured)
    ours, theirs = voyage_tok.Client().chat(folder), load(folder)
    for requested in (None, "rag", "tool_use", "", WITH_TOOLS):
        for tools in (None, [], TOOLS):
            options = {"chat_template": requested, "tools": tools, "tokenize": False}
            agree(ours.apply_chat_template, theirs.apply_chat_template, HELLO, **options)


class Mixed(enum.Enum):
    ONE = 1
    TWO = "two"


class Unlistable(enum.Enum):
    PAIR = (1, 2)


def _hints():
    from PIL.Image import Image

    usual = [int, float, str, bool, None, typing.Any, list, tuple, dict, Colour, Mixed, Image]
    usual += [typing.List, typing.Dict, typing.Literal["a", 1, None], typing.Literal[True]]  # noqa: UP006
    odd = [bytes, set[int], Turn, Unlistable, typing.Literal[b"x"], tuple[int, ...], tuple[()]]
    return st.recursive(
        st.sampled_from(usual * 4 + odd),
        lambda inner: st.one_of(
            inner.map(lambda hint: list[hint]),
            inner.map(lambda hint: dict[str, hint]),
            inner.map(lambda hint: typing.Annotated[hint, "note"]),
            st.lists(inner, min_size=1, max_size=3).map(lambda hints: tuple[*hints]),
            st.lists(inner, min_size=2, max_size=3).map(lambda hints: typing.Union[*hints]),
        ),
        max_leaves=4,
    )


@given(
    signature=st.sampled_from(
        [
            "a: A, b: B",
            "a: A, /, b: B = 1",
            "self, a: A, *, b: B = None",
            "cls, *a: A, **b: B",
            "b: 'B', a: A = 0",
            "self: A, b: B",
            "a, b: B",
            "",
        ]
    ),
    hints=st.tuples(_hints(), _hints(), _hints()),
    returns=st.booleans(),
    bound=st.booleans(),
)
def test_generated_signatures(signature, hints, returns, bound):
    scope = dict(zip("ABR", hints, strict=True))
    exec(f"def tool({signature}){' -> R' * returns}: pass", scope)
    tool = scope["tool"]
    tool.__doc__ = "Do it.\n\nArgs:\n  a: One\n  b: Two (choices: [1, ' x'])\nReturns:\n  It"
    tool.__doc__ = tool.__doc__.replace("'", '"')
    function = tool.__get__(object()) if bound else tool
    agree(voyage_tok.get_json_schema, transformers.utils.get_json_schema, function)


INDENTS = st.sampled_from(["", "  ", "    ", "    ", "      ", "\t"])
LINES = st.sampled_from(
    [
        *("", "Args:", "Args: ", "Returns:", "Raises:", "more text ", "see Returns: here"),
        *("a: first", "a (int): typed", "a:", "b: second", "b:tight", "b (x(y)): odd", "note: x"),
        *('(choices: ["x ", 2])', "b: pick (CHOICES:[]) ", "(choices: [x])", '(choices: "xy")'),
    ]
)


@given(st.lists(st.lists(st.tuples(INDENTS, LINES).map("".join), max_size=3), min_size=4))
def test_generated_docstrings(extras):
    def tool(a: int, b: str) -> int: ...

    for frame in (["Sum.", "Args:", "  a: one", "  b: two"], ["", "Args:", "a: 1", "Returns:"]):
        lines = [line for pair in zip(frame, extras, strict=False) for line in (pair[0], *pair[1])]
        tool.__doc__ = "\n".join(lines)
        agree(voyage_tok.get_json_schema, transformers.utils.get_json_schema, tool)


def _replies(chat, source):
    """What a model of this chat template would generate, with the prompt before it."""
    arguments = {"location": "Bern, {x}", "days": 3, "detail": None}
    call = {"type": "function", "function": {"name": "forecast", "arguments": arguments}}
    options = {"tools": TOOLS, "chat_template": source, "tokenize": False}
    for fields in (
        {"content": "Sunny.\n"},
        {"content": "Sunny.", "reasoning_content": "Let me see."},
        {"content": "", "tool_calls": [call]},
        {"content": "I'll look.", "reasoning_content": "Twice.", "tool_calls": [call, call]},
    ):
        try:
            prompt = chat.apply_chat_template(QUESTION, add_generation_prompt=True, **options)
            whole = chat.apply_chat_template(
                [*QUESTION, {"role": "assistant", **fields}], **options
            )
        except InvalidRequestError:
            continue
        start = len(prompt) if whole.startswith(prompt) else whole.rindex("14:30?")
        yield prompt, whole[start:]


@pytest.mark.parametrize("name", sorted(published.response_templates()))
def test_published_response_templates(chat, oracle, name):
    schema = published.response_templates()[name]
    family = re.match(r"[a-z]+\d?", name)[0]
    sources = [text for key, text in published.chat_templates().items() if key.startswith(family)]
    replies = {reply for source in sources for reply in _replies(chat, source)}
    parsed = set()
    for prompt, reply in sorted(replies):
        for text in (reply, reply[: len(reply) // 2], reply[:-12]):
            for options in ({"prefix": prompt, "tools": TOOLS}, {"prefix": ""}):
                parsed.add(
                    agree(chat.parse_response, oracle.parse_response, text, schema, **options)
                )
    assert any("Sunny" in result for result in parsed)
    assert "tool_calls" not in schema["fields"] or any("'days': 3" in result for result in parsed)


TAGS = {"tag_pattern": r"<(?P<key>\w+)(?: (?P<kind>\w))?>(?P<value>.*?)</>"}
BY_KIND = {"value_parser_by": {"group": "kind", "parsers": {"i": {"name": "int"}}}}
CALL_PIECES = [
    *("[", "]", "(", ")", ",", " ", "=", "{", "}", ":", "f", "a-b.c", "x=", "[f(x=", ")]"),
    *("1", "-0.5e3", "01", "9007199254740992", "1e999", "True", "null", "'\\''", '"\\u00e9\\/"'),
    *("'\"\t'", "'\\q'", "'\\ud83d\\ude00'", "'\\ud83d'", "[1,2]", "{'k':None}", "),g(", ",y="),
]


@pytest.mark.parametrize(
    ("content", "options", "frame", "pieces"),
    [
        ("python-call-list", {}, "[f(x=%s)]", CALL_PIECES),
        ("python-call-list", {}, "%s", CALL_PIECES),
        (
            "json",
            {"unquoted_keys": True, "string_delims": [["«", "»"]]},
            "{k:%s}",
            ["«", "»", '«,a:"»', '"{b:"', "1", ", j :", "{", "}", "\x01"],
        ),
        ("json", {"allow_non_json": True, "strip": False}, "%s", ["1", " ", "x", "[]", "null"]),
        ("xml-inline", TAGS | {"merge_duplicates": True}, "%s", ["<a>1</>", "<b>", "x", "</>"]),
        ("xml-inline", TAGS | BY_KIND, "%s", ["<a i>1</>", "<a s> 2</>", "<b i>x</>", "<b>3</>"]),
        ("kv-lines", {}, "%s", ["a", ":", " ", "\n", "b: 1\n"]),
        (
            "kv-lines",
            {"kv_sep": "=", "line_sep": ";", "value_parser": {"name": "float"}},
            "%s",
            ["a=1;", "b= 2.5", ";", "c"],
        ),
        ("bool", {}, "%s", ["True", " ", "1", "no"]),
        ("int", {}, "%s", ["1", " ", "-", "."]),
    ],
)
@given(data=st.data())
def test_generated_regions(chat, oracle, content, options, frame, pieces, data):
    field = {"open": "<<", "close": ">>>", "content": content, "content_args": options}
    schema = {"start_anchor": "§", "fields": {"value": field}}
    body = frame % "".join(data.draw(st.lists(st.sampled_from(pieces), max_size=4)))
    agree(chat.parse_response, oracle.parse_response, f"<<{body}", schema, prefix="")


@given(
    st.lists(st.sampled_from(["<a>", "<a>>", "</a>", "<b x>", "</b>", "§", "END", " ", "1", "\n"])),
    st.integers(0, 6),
    st.sampled_from([{}, {"repeats": True}, {"repeats": True, "join": "+"}, {"optional": False}]),
    st.sampled_from([{}, {"close": "END"}, {"close_pattern": r"END\s*|$"}]),
)
def test_generated_replies(chat, oracle, pieces, in_prefix, options, ending):
    fields = {
        "a": {"open": ["<a>", "<a>>"], "close": "</a>", **options},
        "b": {
            "open_pattern": r"\s*<b (?P<n>\w)>",
            "close": "</b>",
            "transform": ["{n}", "{content}"],
        },
        "rest": ending | options,
    }
    schema = {"start_anchor": "§", "defaults": {"role": "assistant"}, "fields": fields}
    prefix, text = "".join(pieces[:in_prefix]), "".join(pieces[in_prefix:])
    agree(chat.parse_response, oracle.parse_response, text, schema, prefix=prefix)
