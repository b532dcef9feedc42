"""Every way in which a template can loop or grow meets a limit, and real work doesn't."""

import sys
import time
import tracemalloc

import jinja2
import pytest

from voyage_tok.chat import budget
from voyage_tok.error import InvalidRequestError

from .samples import HELLO, PLAIN

TIME, MEMORY = r"limit of [\d.]+ s of processor time", r"limit of \d+ MB of memory"
BIG = "{% set big = 'x' * 100000 %}{% set many = range(1000) | list %}"


def render(chat, source, messages=HELLO, **options):
    return chat.apply_chat_template(messages, chat_template=source, tokenize=False, **options)


def repeated(step, start="'ab'", times=60):
    loop = f"{{% for _ in range({times}) %}}{{% set n.v = {step} %}}{{% endfor %}}"
    return f"{{% set n = namespace(v={start}) %}}{loop}"


@pytest.fixture
def little_time(monkeypatch):
    monkeypatch.setattr(budget, "_SECONDS", 0.02)
    monkeypatch.setattr(budget, "_MAX_SECONDS", 0.02)


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(budget, "_BYTES", 1_000_000)


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", TIME),
        ("\n{{ messages[0].content * 100000000 }}", r"limit of 32 MB of memory \(line 2\)"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "limit of recursion"),
        ("{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}", "limit of recursion"),
        ("{% block b %}{{ self.b() }}{% endblock %}", "limit of recursion"),
        ("{{ 9 ** (9 ** 9) }}", "limit of 4,300 digits"),
        (repeated("n.v * n.v", 3), "limit of 4,300 digits"),
        ("{{ ('f' * 99999) | int(base=16) }}", "limit of 4,300 digits"),
        ("{{ 1 | round(-999999999) }}", "limit of 4,300 digits"),
        (repeated("(n.v,)", times=99999), "limit of 200 levels"),
        (repeated("n.v | map('string')", times=99999), "limit of 200 levels"),
        pytest.param("{{ a }}" * 40_000, "limit of 250,000 characters", id="long"),
        pytest.param("{{ a }}" * 10_001, "limit of 10,000 statements", id="involved"),
    ],
)
def test_the_stated_limits(chat, source, limit):
    with pytest.raises(InvalidRequestError, match=limit):
        chat.count(HELLO, chat_template=source)
    assert chat.count(HELLO).total == 6


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in big %}{% for b in big %}{% endfor %}{% endfor %}",
        "{% for a in big if 'xy' in big %}{% endfor %}",
        "{% for a in big %}{% for b in big if false %}{% endfor %}{% endfor %}",
        "{% macro m(n) %}{% if n %}{% set _ = m(n - 1), m(n - 1) %}{% endif %}{% endmacro %}"
        "{{ m(40) }}",
        "{% for n in [40] recursive %}{% if n %}{{ loop([n - 1] * 2) }}{% endif %}{% endfor %}",
        "{% set s = big * 99 %}" + "{{ 'xy' in s }}" * 300,
        "{% set s = big * 99 %}" + "{{ 'xy' is in s }}" * 300,
        pytest.param(
            "{% set t = (1,) * 300000 %}" + "{{ {}[t] }}" * 300,
            marks=pytest.mark.skipif(sys.version_info >= (3, 14), reason="a tuple keeps its hash"),
        ),
        "{{ big | select('in', [big[1:]] * 99 + many) | list }}",
        "{{ big | selectattr('0.' * 999 ~ '0') | first }}{{ big | rejectattr('0.0') | first }}",
        "{{ ([[1]] * 99999) | sum(start=[]) }}",
        "{{ dict.fromkeys(range(0, 99999 * (2 ** 61 - 1), 2 ** 61 - 1)) }}",
        "{{ (big * 99).rfind('xy' ~ big) }}",
        "{{ (big * 99).rsplit('xy' ~ big) }}",
        "{{ (big * 99).strip('y' * 999999 ~ 'x') }}",
        "{{ (big * 99) | trim('y' * 999999 ~ 'x') }}",
        "{{ (big * 99) | wordwrap(1) }}",
        "{{ ('<>' * 4999999) | striptags }}",
        "{{ (('<>' * 4999999) | safe).striptags() }}",
        "{{ ('(' * 3000) | urlize }}",
        "{{ big.encode('punycode') }}",
        "{{ lipsum(999999999) }}",
    ],
    ids=lambda source: source[:70],
)
def test_ways_to_take_time(chat, little_time, source):
    with pytest.raises(InvalidRequestError, match=TIME):
        render(chat, BIG + source)


@pytest.mark.parametrize(
    "source",
    [
        *(
            f"{{{{ {expression} }}}}"
            for expression in [
                *("'x' * 10 ** 8", "10 ** 8 * 'x'", "[1] * 10 ** 7", "[big] * 1000"),
                *(
                    "'x'.encode() * 10 ** 8",
                    "(1).to_bytes(10 ** 8)",
                    "(1).to_bytes(length=10 ** 8)",
                ),
                *(f"'x'.{pad}(10 ** 8)" for pad in ("center", "ljust", "rjust", "zfill")),
                *("'x' | center(100000000)", "'x' | center(width=10 ** 8)"),
                *("'%100000000s' % 1", "'%.100000000f' % 1", "'%*s' % (10 ** 8, 1)"),
                *("('%(a)s' * 1000) % {'a': big}", "'%100000000s' | format(1)"),
                *("'%100000000d' is odd", "'{:100000000}'.format(1)", "('{0}' * 999).format(big)"),
                *("'{:{}}'.format(1, 10 ** 8)", "'{0:{1}{1}}'.format(1, 9999)"),
                *("'{a:{b[0]}}'.format_map({'a': 1, 'b': [10 ** 8]})", "big.join(['a'] * 1000)"),
                *("many | join(big)", "many | join(d=[big])", "big | list", "dict(*big)"),
                *("big.replace('x', 'y' * 1000)", "big | replace(new='y' * 1000, old='')"),
                *("big.translate({120: 'y' * 1000})", "('\t' * 1000).expandtabs(100000)"),
                *("('\n' * 1000) | indent(big, blank=true)", "('a\n' * 1000) | indent(100000)"),
                *("many | tojson(indent=100000)", "many | tojson(separators=(big, big))"),
                *("[1] | batch(10 ** 7, 0) | list", "[1] | slice(10 ** 7) | list"),
                *("many | map('center', 100000) | list", "('xy,' * 300000).split(',')"),
                *(
                    "many | map(attribute='a', default=big) | join",
                    "strftime_now('%99999Y' * 9999)",
                ),
                *("many | groupby('a', default=big)", "('a ' * 999) | wordwrap(1, true, big)"),
                *(" ~ ".join(["big"] * 300), "[" + "big, " * 300 + "]"),
            ]
        ),
        *map(repeated, ("n.v + n.v", "n.v ~ n.v", "[n.v, n.v]", "(n.v, n.v)", "{1: n.v, 2: n.v}")),
        *map(repeated, ("dict(a=n.v, b=n.v)", "n.v | tojson", "[n.v] | string ~ '\"'")),
        repeated("n.v + n.v", "[1]"),
        repeated("{1: n.v, 2: n.v}.items()"),
        repeated("namespace(a=n.v, b=n.v)", "big", 12) + "{{ n.v }}",
        repeated("namespace(earlier=n.v, text=big[1:])", times=999),
        "{% for _ in many %}{{ big }}{% endfor %}",
        "{% for _ in big %}" + "constant " * 100 + "{% endfor %}",
        "{% set text %}{% for _ in many %}{{ big }}{% endfor %}{% endset %}",
        "{% filter length %}{% for _ in many %}{{ big }}{% endfor %}{% endfilter %}",
        "{% macro m(s) %}{{ m(s.upper() + 'x') }}{% endmacro %}{{ m(big * 3) }}",
    ],
    ids=lambda source: source[-60:],
)
def test_ways_to_take_memory(chat, little_memory, source):
    render(chat, "")
    tracemalloc.start()
    try:
        with pytest.raises(InvalidRequestError, match=MEMORY):
            render(chat, BIG + source)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000


def test_the_limits_grow_with_the_request(chat, little_memory, monkeypatch):
    monkeypatch.setattr(budget, "_SECONDS", 0.001)
    messages = [{"role": "user", "content": "x" * 2_000}] * 1_000
    assert len(render(chat, PLAIN, messages)) == 2_028_000


def test_a_text_that_is_built_step_by_step_counts_once(chat, little_memory):
    source = repeated("n.v + 'x' * 100", "''", 1_000) + "{{ n.v }}"
    assert render(chat, source) == "x" * 100_000


def test_one_count_has_one_allowance_however_often_it_renders(chat, monkeypatch):
    monkeypatch.setattr(budget, "_MAX_SECONDS", 0.2)
    monkeypatch.setattr(budget, "_SECONDS", 0.2)
    source = "{% for _ in range(20000) %}{% endfor %}{{ messages[-1].content }}"
    assert render(chat, source, HELLO * 2_000) == "Hello"
    with pytest.raises(InvalidRequestError, match=TIME):
        chat.count(HELLO * 2_000, chat_template=source)


@pytest.mark.parametrize(("pauses", "clock"), [(3, time.monotonic), (1, time.thread_time)])
def test_a_busy_machine_and_one_pause_of_the_program_are_not_the_templates_fault(
    chat, little_time, monkeypatch, pauses, clock
):
    class Stalled:
        strftime = str

        @classmethod
        def now(cls):
            end = clock() + 0.03
            while clock() < end:
                if clock is time.monotonic:
                    time.sleep(0.01)
            return cls

    monkeypatch.setattr("voyage_tok.chat.sandbox.environment.datetime", Stalled)
    assert render(chat, "{{ strftime_now('late') | upper }}" * pauses) == "LATE" * pauses


@pytest.mark.parametrize(
    "expression",
    [
        "text.replace(text[1:], '')",
        "text | replace('a', '<a>') | indent(4) | trim",
        "'Result: {} {:>8}'.format(text, 12345678901)",
        "'%s (%d)' % (text, 12345678901)",
        "text.split('\\n') | map('trim') | join('\\n')",
        "text.rsplit('</think>', 1)[-1]",
    ],
)
def test_ordinary_work_on_a_long_text_is_not_refused(chat, expression):
    text, source = "a line about order 12345678901\n" * 10_000, f"{{{{ {expression} }}}}"
    assert render(chat, source, text=text) == jinja2.Template(source).render(text=text)
