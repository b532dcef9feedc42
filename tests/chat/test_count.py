import copy
import json
import pickle
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import voyage_tok
from voyage_tok.chat.outline import text_mark
from voyage_tok.chat.sandbox import ChatTemplate
from voyage_tok.error import InvalidRequestError

from . import published
from .samples import ARGUMENTS, HELLO, PLAIN, QUESTION, RAW_TOOL, TOOLS, WITH_TOOLS, with_call


def user(content):
    return {"role": "user", "content": content}


def assert_adds_up(count):
    shares = [*count.messages, *count.tools, count.overhead]
    assert sum(shares) == count.total == int(count)
    assert min(shares) >= 0


def length(chat, *args, **options):
    return len(chat.apply_chat_template(*args, return_dict=False, **options))


def test_each_part_gets_the_tokens_of_its_own_text(chat, folder):
    count = chat.count(QUESTION, TOOLS, add_generation_prompt=True)
    schemas = [voyage_tok.get_json_schema(tool) for tool in TOOLS]
    lines = [json.dumps(schema, ensure_ascii=False) + "\n" for schema in schemas]
    texts = [message["content"] for message in QUESTION]
    assert [*count.messages, *count.tools] == voyage_tok.Client().token_counts(
        texts + lines, folder
    )
    assert count.tool_names == ("get_temperature", "forecast")
    assert count.total == length(chat, QUESTION, TOOLS, add_generation_prompt=True)
    assert_adds_up(count)


def test_a_count_is_a_value(chat):
    messages, tools = with_call(dict(ARGUMENTS)), [copy.deepcopy(RAW_TOOL)]
    expected = pickle.loads(pickle.dumps(chat.count(messages, tools)))
    count = chat.count(messages, tools)
    messages[2]["tool_calls"][0]["function"]["arguments"].clear()
    tools[0]["function"]["description"] *= 9
    assert {count} == {expected}
    assert chat.count(messages, tools).tools[0] > count.tools[0]
    assert repr(chat.count(HELLO)) == "ChatCount(total=6, messages=(1,), tools=(), overhead=5)"


def test_the_first_count_of_a_process_equals_later_ones(chat, folder):
    program = (
        f"import voyage_tok; print(voyage_tok.Client().chat({str(folder)!r})"
        f".count({with_call()!a}, {[RAW_TOOL]}))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    chat.apply_chat_template(HELLO)
    assert result.stdout == f"{chat.count(with_call(), [RAW_TOOL])}\n"


TEXTS = st.lists(
    st.sampled_from(["hel", "lo", " ", "\n", "語", "<|im_end|>", "</think>", text_mark(0)])
).map("".join)


@given(st.lists(TEXTS, min_size=1, max_size=7), st.booleans(), st.integers(0, 3))
def test_shares_add_up_for_any_text(chat, texts, has_tools, choice):
    bare = "{{ tools | tojson }}{{ messages | map(attribute='content') | join }}"
    sources = [WITH_TOOLS, bare, bare + bare, published.chat_templates()["qwen3"]]
    messages = [
        {"role": "assistant" if index % 2 else "user", "content": text}
        for index, text in enumerate(texts)
    ]
    options = {"tools": TOOLS if has_tools else None, "chat_template": sources[choice]}
    count = chat.count(messages, **options)
    assert count.total == length(chat, messages, **options)
    assert_adds_up(count)


def test_a_long_conversation_and_one_that_is_rendered_out_of_order(chat):
    messages = [user("word" + " word" * (index % 9)) for index in range(600)]
    expected = tuple(1 + index % 9 for index in range(600))
    assert chat.count(messages).messages == expected
    shuffled = "{% set messages = messages[::2] + messages[1::2] %}" + PLAIN
    assert chat.count(messages[:20], chat_template=shuffled).messages == expected[:20]


def test_reasoning_counts_only_where_the_template_keeps_it(chat):
    answer = {"role": "assistant", "content": "Yes", "reasoning_content": "I think " * 50}
    source = published.chat_templates()["qwen3"]
    assert chat.count([*HELLO, answer], chat_template=source).messages[1] > 100
    assert chat.count([*HELLO, answer, *HELLO], chat_template=source).messages[1] == 1


def test_published_templates_give_the_exact_total_or_a_refusal(chat):
    counted = 0
    for name, source in published.chat_templates().items():
        if re.search(r"_training|_v\d+$", name):
            continue
        options = {"tools": TOOLS, "chat_template": source, "add_generation_prompt": True}
        try:
            count = chat.count(with_call(), **options)
        except InvalidRequestError:
            continue
        counted += 1
        assert count.total == length(chat, with_call(), **options), name
        assert count == chat.count(with_call(json.dumps(ARGUMENTS)), **options), name
        assert min(count.messages[1:]) > 0 and min(count.tools) > 20, name
        assert_adds_up(count)
    assert counted > 35


@pytest.mark.parametrize(
    ("text", "arguments"),
    [(json.dumps(ARGUMENTS, indent=4), ARGUMENTS), ("", {}), (None, {}), (" null", {})],
)
def test_json_arguments_count_as_the_dict(chat, text, arguments):
    assert chat.count(with_call(text), TOOLS) == chat.count(with_call(arguments), TOOLS)
    assert length(chat, with_call(text), TOOLS) != length(chat, with_call(arguments), TOOLS) or (
        not arguments
    )


@pytest.mark.parametrize("name", ["llama3_1", "gptoss", "qwen3"])
@pytest.mark.parametrize(
    "empty", [{"tool_calls": []}, {"tool_calls": ()}, {"tool_calls": None, "function_call": {}}]
)
def test_no_calls_count_as_no_key(chat, name, empty):
    answer, source = {"role": "assistant", "content": "Hi"}, published.chat_templates()[name]
    count = chat.count([*HELLO, answer | empty], chat_template=source)
    assert count == chat.count([*HELLO, answer], chat_template=source)
    assert count.total == length(chat, [*HELLO, answer], chat_template=source)


def test_no_parts_count_as_no_text(chat):
    assert chat.count(with_call(content=[])) == chat.count(with_call(content=""))


def test_a_template_that_insists_on_strings_gets_them(chat):
    source = WITH_TOOLS.replace("arguments | tojson", "arguments + ''")
    source = source.replace("m.content", "m.content + ''")
    logged = with_call(content=None)
    logged[1] = user([{"type": "text", "text": QUESTION[1]["content"]}])
    assert chat.count(logged, chat_template=source) == chat.count(with_call())


def test_a_lone_text_part_is_not_counted_as_its_python_repr(chat):
    assert chat.count([user([{"type": "text", "text": "Hello"}])]) == chat.count(HELLO)


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


@pytest.mark.parametrize(
    ("name", "messages", "index"),
    [
        ("lfm2", HELLO, 0),
        ("llama3_1", with_call(), 3),
        ("gptoss", with_call(), 3),
        ("qwen3", with_call(content="Let me look."), 2),
        ("qwen3", [*HELLO, {"role": "assistant", "content": "Yes", "reasoning": "Hm"}], 1),
    ],
)
def test_a_lone_text_part_counts_as_its_text(chat, name, messages, index):
    source = published.chat_templates()[name]
    logged = copy.deepcopy(messages)
    logged[index]["content"] = parts(messages[index]["content"])
    assert chat.count(logged, chat_template=source) == chat.count(messages, chat_template=source)


def test_every_part_must_be_shown_except_reasoning(chat):
    def count(role, content):
        messages = [{"role": role, "content": content}, *HELLO * (role == "system")]
        return chat.count(messages, chat_template=published.chat_templates()["gemma3"]).messages[0]

    assert count("system", parts("a")) == count("system", "a")
    assert count("user", parts("a", "1")) == 2
    assert count("user", [{"type": "thinking", "thinking": "Hm"}, *parts("a")]) == 1
    result = {"type": "tool_result", "content": "22.0"}
    for role, content in [("system", parts("a", "1")), ("user", [*parts("a"), result])]:
        with pytest.raises(InvalidRequestError, match=r"list of parts in messages\[0\]"):
            count(role, content)


def test_every_call_must_be_shown(chat):
    messages = with_call()
    messages[2]["tool_calls"] *= 2
    assert chat.count(messages).messages[2] == 2 * chat.count(with_call()).messages[2]
    with pytest.raises(InvalidRequestError, match=r"ignores tool_calls\[1\] of messages\[2\]"):
        chat.count(messages, chat_template=published.chat_templates()["gptoss"])


def test_an_earlier_count_does_not_excuse_a_dropped_call(chat):
    source = WITH_TOOLS.replace("in m.tool_calls", "in m.tool_calls if tools and call.function")
    bare = with_call(tool_calls=[{"name": "get_temperature", "arguments": ARGUMENTS}])
    assert chat.count(with_call(), TOOLS, chat_template=source) == chat.count(with_call(), TOOLS)
    for messages, tools in [(with_call(), []), (bare, TOOLS)]:
        with pytest.raises(InvalidRequestError, match="ignores the tool_calls"):
            chat.count(messages, tools, chat_template=source)


@pytest.mark.parametrize(
    ("condition", "refused", "accepted"),
    [
        ("tools | length > 1", {"tools": TOOLS[:1]}, {"tools": TOOLS}),
        ("tools[0].function.name == 'forecast'", {"tools": TOOLS[:1]}, {"tools": TOOLS[1:]}),
        ("m.name == 'Ann'", {"name": "Bob"}, {"name": "Ann"}),
        ("m.weight is true", {"weight": 1}, {"weight": True}),
    ],
)
def test_an_earlier_count_does_not_excuse_a_dropped_message(chat, condition, refused, accepted):
    source = WITH_TOOLS.replace("in messages", f"in messages if m.role == 'user' or {condition}")

    def count(tools=None, **fields):
        answer = {"role": "assistant", "content": "Hi", **fields}
        return chat.count([*HELLO, answer], tools, chat_template=source)

    for _ in range(2):
        with pytest.raises(InvalidRequestError, match=r"ignores the content of messages\[1\]"):
            count(**refused)
        assert count(**accepted).messages == (1, 1)


def test_an_earlier_count_does_not_lend_its_shares(chat):
    source = "{% for t in tools %}{{ t.name }}{{ gap if not loop.last }}{% endfor %}" + PLAIN
    for size in (1, 5):
        count = chat.count(HELLO, [{"name": "a"}], chat_template=source, gap="<|im_end|>" * size)
        assert count.tools == (1 + size,)


def many_tools(number):
    return [{"name": f"tool_{n:04}", "description": "Do it"} for n in range(number)]


@pytest.mark.parametrize(
    "listing",
    [
        "{% for tool in tools %}{{ tool | tojson }}\n{% endfor %}",
        "{% for t in tools | sort(attribute='name', reverse=true) %}{{ t }}\n{% endfor %}",
        "Call {{ tools[0].name }} so.\n{% for t in tools %}{{ t.name }}: {{ t }}\n{% endfor %}",
        "{% for t in tools %}{{ t.name }}\n{% endfor %}{% for t in tools %}{{ t }}\n{% endfor %}",
    ],
)
def test_the_renders_of_a_count_do_not_grow_with_its_tools(chat, monkeypatch, listing):
    lengths, render = [], ChatTemplate.render
    monkeypatch.setattr(
        ChatTemplate, "render", lambda *args: lengths.append(len(text := render(*args))) or text
    )
    source = listing + PLAIN
    count = chat.count(HELLO, many_tools(1_000), chat_template=source)
    shares = set(count.tools)
    assert sum(lengths) < 15 * lengths[0]
    two, one = (length(chat, HELLO, many_tools(n), chat_template=source) for n in (2, 1))
    assert shares == {two - one}


def test_a_tool_that_the_template_knows_by_name(chat):
    source = (
        "{% for t in tools %}{{ SPECIAL if t.name == 'tool_0007' else t }}\n{% endfor %}" + PLAIN
    )
    tools = many_tools(200)
    shares = chat.count(HELLO, tools, chat_template=source, SPECIAL="Search").tools
    assert (shares[7], set(shares)) == (2, {2, shares[0]})
    hiding = "{{ tools | rejectattr('name', 'eq', 'tool_0007') | list }}" + PLAIN
    with pytest.raises(InvalidRequestError, match=r"ignores tools\[7\]"):
        chat.count(HELLO, tools, chat_template=hiding)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (PLAIN, "get_temperature"),
        ("{% if tools %}You have tools.{% endif %}" + PLAIN, "get_temperature"),
        ("You have {{ tools | length }} tools." + PLAIN, "get_temperature"),
        ("{{ tools[:1] | tojson }}" + PLAIN, "forecast"),
    ],
)
def test_ignored_tools_are_an_error(chat, source, name):
    pasted = [user(str([voyage_tok.get_json_schema(tool) for tool in TOOLS]))]
    for messages in (QUESTION, pasted):
        with pytest.raises(InvalidRequestError, match=rf"ignores tools\[\d\] \('{name}'\)"):
            chat.count(messages, TOOLS, chat_template=source)
    assert chat.count(HELLO, [], chat_template=source).tools == ()


def test_tools_are_checked_for_each_conversation(chat):
    source = "{% if messages[0].content != 'Off' %}{{ tools | tojson }}{% endif %}" + PLAIN
    assert chat.count([user("On")], TOOLS, chat_template=source).tools[0] > 0
    with pytest.raises(InvalidRequestError, match="ignores tools"):
        chat.count([user("Off")], TOOLS, chat_template=source)


def test_a_message_that_the_template_trims_from_the_history_is_free(chat):
    source = "{% set messages = messages[-2:] %}" + PLAIN
    assert chat.count(HELLO * 3, chat_template=source).messages == (0, 1, 1)


def test_documents_are_overhead_and_must_be_shown(chat):
    documents = [{"title": "Sky", "text": "blue" + " blue" * 9}]
    source = "{{ documents[0].text }}" + PLAIN
    assert chat.count(HELLO, documents=documents, chat_template=source).overhead == 15
    with pytest.raises(InvalidRequestError, match="ignores documents"):
        chat.count(HELLO, documents=documents)


def test_a_template_that_checks_the_text_still_gives_its_total(chat):
    source = "{{ raise_exception('Greet me') if messages[0].content != 'Hello' }}" + PLAIN
    count = chat.count(HELLO, chat_template=source)
    assert count.total == 6
    copied = pickle.loads(pickle.dumps(count))
    assert {count} == {copied} == {chat.count(HELLO, chat_template=source)}
    assert count != chat.count(HELLO)
    assert repr(count) == "ChatCount(total=6, shares unknown)"
    for each in (count, copied):
        with pytest.raises(InvalidRequestError, match="Only the total"):
            each.messages  # noqa: B018


USERS_ONLY = "{% set messages = messages | selectattr('role', 'eq', 'user') %}" + PLAIN
TWO_PARTS = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]


@pytest.mark.parametrize(
    ("messages", "source", "message"),
    [
        (with_call('{"a":'), None, r"messages\[2\].*tool_calls\[0\] \('get_temp.*not valid JSON"),
        (with_call("[" * 100_000), None, r"messages\[2\].*nested too deeply"),
        (with_call("[1]"), None, "not a JSON object"),
        (with_call(7), None, "not a JSON object"),
        (with_call(tool_calls=[{}]), None, r"no function name in tool_calls\[0\]"),
        (with_call(tool_calls="x"), None, "tool_calls of type str"),
        (with_call(function_call={"name": "f"}), None, "function_call"),
        (with_call(), PLAIN, r"ignores the tool_calls of messages\[2\]"),
        (QUESTION, USERS_ONLY, r"ignores the content of messages\[0\] \(role 'system'\)"),
        (HELLO, "misspelled_name", "ignores the content"),
        ([{"content": "Hi"}], None, r"messages\[0\] \(no role\) needs a role"),
        ([user([{"type": "image_url", "image_url": {}}])], None, "part of type 'image_url'"),
        ([user([{"image": "cat.png"}])], None, "part of type 'image'"),
        ([user(TWO_PARTS)], None, r"list of parts in messages\[0\]"),
        ([user("\udc80")], None, r"messages\[0\].*lone surrogate"),
        ([HELLO, HELLO], None, "list of conversations"),
    ],
)
def test_what_cannot_be_counted_is_an_error(chat, messages, source, message):
    with pytest.raises(InvalidRequestError, match=message):
        chat.count(messages, chat_template=source)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | st.sampled_from(["", "text", "user", "{}"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from("type text name function arguments description parameters".split()),
            inner,
            max_size=3,
        )
    ),
    max_leaves=6,
)


@given(
    st.fixed_dictionaries(
        {"role": st.just("assistant")},
        optional=dict.fromkeys(("content", "tool_calls", "thinking"), JSON),
    ),
    st.none() | st.lists(JSON, max_size=2),
)
def test_any_json_gives_a_count_or_a_clear_error(chat, message, tools):
    try:
        assert_adds_up(chat.count([*HELLO, message], tools))
    except InvalidRequestError as error:
        assert "messages[1]" in str(error) or "tools[" in str(error)
