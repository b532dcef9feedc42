"""The commands that read or write a ledger."""

import csv
import gzip
import io
import json
import re
from decimal import Decimal

import pytest

from voyage_tok import Meter, read_ledger
from voyage_tok.cli import main

from ..support.samples import prose
from ..support.voyage_server import Voyage
from .samples import TOKEN, reply, words
from .test_ledger import travel

HOSTILE = "=<script>\x1b[2J"


@pytest.fixture
def command(capsys):
    def command(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return command


@pytest.fixture
def spent(tmp_path, monkeypatch, vo):
    meter = Meter(ledger=tmp_path / "spend.db")
    with monkeypatch.context() as clock:
        for day, tenant in [("01-30", "acme"), ("01-31", HOSTILE), ("02-02", "acme")]:
            travel(clock, f"2027-{day}T12:00")
            with meter.scope(tenant=tenant):
                meter.record(reply(1_000_000))
        meter.record(reply(2_000_000, "rerank-2.5"))
        for billed in (100, 101, None):
            with meter.reserve(vo.estimate([words(100)], "voyage-4")) as hold:
                hold.record(reply(billed))
    return tmp_path / "spend.db"


def test_usage_as_json(command, spent):
    options = "--by", "month", "--by", "tenant", "--from", "2027-01-31", "--to", "2027-02-02"
    report = json.loads(command("usage", spent, *options, "--json")[1])
    assert [(each["month"], each["tenant"], each["cost"]) for each in report["groups"]] == [
        ("2027-01", HOSTILE, "0.06"),
        ("2027-02", "acme", "0.06"),
        ("2027-02", None, "0.10001806"),
    ]
    assert report["total"].items() >= {
        ("cost", "0.22001806"),
        ("requests", 6),
        ("total_tokens", 4_000_301),
        ("unsettled_cost", "0.000006"),
        ("predicted_tokens", 200),
        ("billed_tokens", 201),
        ("mispredicted_requests", 1),
    }
    assert report == read_ledger(spent, ["month", "tenant"], start="2027-01-31").to_dict()


def test_usage_as_a_table_and_as_csv(command, spent):
    table = command("usage", spent, "--by", "tenant")[1]
    assert re.search(r"Total +7 +5,000,301 +\$0.28 +\$0.000006 +200 +201\n", table)
    assert ("1 billed otherwise" in table, "\x1b" in table) == (True, False)
    rows = list(csv.DictReader(io.StringIO(command("usage", spent, "--by", "tenant", "--csv")[1])))
    assert [row["tenant"] for row in rows] == ["'=<script>\\x1b[2J", "acme", ""]
    assert sum(Decimal(row["cost"]) for row in rows) == read_ledger(spent).total.cost


def test_usage_as_a_page(command, spent, tmp_path):
    page = tmp_path / "page.html"
    for by in ("tenant", "month"):
        assert command("usage", spent, "--by", by, "--html", page)[0] == 0
        html = page.read_text()
        assert "<script" not in html
    bars = {
        title: float(size) for size, title in re.findall(r'height="(.*?)".*?<title>(.*?):', html)
    }
    assert len(bars) == 4
    ratio = bars["2027-02-02, rerank-2.5"] / bars["2027-01-30, voyage-4"]
    assert ratio == pytest.approx(0.10 / 0.06, rel=0.01)
    page.write_text("mine")
    assert (command("usage", spent, "--html", page)[0], page.read_text()) == (2, "mine")
    assert command("usage", spent, "--html", page, "--force", "--to", "2020-01-01")[0] == 0
    assert "no spend" in page.read_text()
    assert command("usage", spent, "--html", spent, "--force")[0] == 2


def test_one_tenants_statement_and_a_tag_that_nothing_has(command, spent):
    statement = json.loads(
        command("usage", spent, "--tag", "tenant=acme", "--by", "day", "--json")[1]
    )
    assert [(each["day"], each["cost"]) for each in statement["groups"]] == [
        ("2027-01-30", "0.06"),
        ("2027-02-02", "0.06"),
    ]
    assert "no such spend" in command("usage", spent, "--tag", "tenant=new")[1]
    status, table, _ = command("usage", spent, "--by", "team")
    assert (status, bool(re.search(r"\(none\) +7 ", table))) == (0, True)


def test_budgets_are_stored_listed_plotted_and_removed(command, spent, tmp_path):
    assert "no stored budget" in command("budget", spent)[1]
    command("budget", spent, "--tag", "tenant=*", "0.15")
    assert re.search(r"all spend +day +\$5.00", command("budget", spent, "5", "--period", "day")[1])
    table = command("usage", spent, "--by", "tenant", "--html", tmp_path / "page.html")[1]
    assert re.search(r"tenant=acme +ever +\$0.15 +\$0.12 +80%", table)
    html = (tmp_path / "page.html").read_text()
    assert ("<script" in html, "\x1b" in table + html) == (False, False)
    assert "<title>2027-01-30, acme: $0.06</title></rect>" in html
    assert re.findall(r">budget (\S+?)<", html) == ["$5.00", "$0.15"]
    assert "<title>2027-02-02, acme: $0.12</title></circle>" in html
    assert command("budget", spent, "--remove")[0] == 2
    left = json.loads(command("budget", spent, "--remove", "--tag", "tenant=*", "--json")[1])
    assert [(each["limit"], each["period"], each["tags"]) for each in left] == [("5", "day", {})]


def test_unsettled_requests_are_released_or_confirmed(command, ledger, vo):
    meter = Meter(ledger=ledger, budget=1)
    for tokens in (1, 10, 100):
        with meter.scope(tenant="acme"), meter.reserve(vo.estimate([words(tokens)], "voyage-4")):
            pass
    first, second, third = json.loads(command("unsettled", ledger, "--json")[1])
    assert (first["tags"], third["spend"]["total_tokens"]) == ({"tenant": "acme"}, 100)
    assert command("unsettled", ledger, "--release", first["id"], "wrong")[0] == 1
    command("unsettled", ledger, "--release", third["id"])
    command("unsettled", ledger, "--confirm", second["id"])
    total = meter.report().total
    assert (1 - meter.remaining, total.requests, total.unsettled_cost) == (11 * TOKEN, 2, TOKEN)
    assert [line.split()[0] for line in command("unsettled", ledger)[1].splitlines()[1:]] == [
        first["id"]
    ]


def test_pruning_keeps_the_totals_and_what_is_still_needed(command, ledger, vo, monkeypatch):
    monkeypatch.setattr("voyage_tok.metering.ledger._PRUNED_AT_ONCE", 2)
    meter = Meter(ledger=ledger, budget=1)
    line = {"batch_id": "job", "custom_id": "a", "response": {"body": reply()}}
    for each in [line, *(reply() for _ in range(5))]:
        meter.record(each)
    with meter.reserve(vo.estimate([words(100)], "voyage-4")):
        pass
    before = meter.report("day"), meter.remaining
    assert "of 0 requests" in command("prune", ledger, "--before", "2020-01-01")[1]
    assert "of 5 requests" in command("prune", ledger, "--before", "2999-01-01")[1]
    meter.record(line)
    assert ((meter.report("day"), meter.remaining), len(meter.unsettled())) == (before, 1)


@pytest.mark.parametrize(
    "words", ["budget", "budget --remove", "unsettled", "prune --before 2027-01-01"]
)
def test_a_mistyped_ledger_is_not_made(command, tmp_path, words):
    name, *options = words.split()
    assert (command(name, tmp_path / "typo.db", *options)[0], list(tmp_path.iterdir())) == (1, [])


def test_usage_names_what_is_wrong(command, spent, tmp_path):
    status, _, error = command("usage", spent, "--by", "ten ant")
    assert (status, "can't name a tag" in error) == (2, True)
    status, _, error = command("usage", tmp_path / "typo.db")
    assert (status, "no ledger" in error, (tmp_path / "typo.db").exists()) == (1, True, False)


@pytest.fixture(params=["with estimates", "of release 0.1.0"])
def folder(request, command, tmp_path):
    """Four requests, written by `batch`."""
    rows = [json.dumps({"text": prose(3, seed % 50) + "."}) for seed in range(3_500)]
    (tmp_path / "rows.jsonl").write_text("\n".join(rows))
    out = tmp_path / "requests"
    assert (
        command("batch", tmp_path / "rows.jsonl", "--out", out, "--input-type", "document")[0] == 0
    )
    written = json.loads((out / "map.json").read_text())
    if request.param == "of release 0.1.0":
        written = {key: written[key] for key in ("format", "model", "input_type", "requests")}
        (out / "map.json").write_text(json.dumps(written))
    return out


def answers(path, job="job-1"):
    """The output lines of a job on this input file."""
    lines = []
    for request in map(json.loads, path.read_text().splitlines()):
        _, usage, data = Voyage()._embeddings(request["body"] | {"input_type": "document"})
        body = {"data": data, "model": "voyage-4", "usage": usage}
        response = {"status_code": 200, "body": body}
        lines.append({"batch_id": job, "custom_id": request["custom_id"], "response": response})
    return lines


def saved(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_there_and_back(command, folder, tmp_path):
    ledger, source = tmp_path / "spend.db", folder / "batch-0001.jsonl"
    first, second, third, fourth = lines = answers(source)
    tokens = sum(line["response"]["body"]["usage"]["total_tokens"] for line in lines)
    output = saved(tmp_path / "output.jsonl", [fourth, first, first])
    expired = second | {"response": None, "error": {"code": "batch_expired"}}
    errors = saved(tmp_path / "errors.jsonl", [expired])
    (folder / "retry-0001.jsonl").write_text("mine")
    retry = folder / "retry-0001-2.jsonl"

    for recorded in (2, 0):
        status, text, _ = command("reconcile", folder, output, errors, "--ledger", ledger, "--json")
        result = json.loads(text)
        assert (status, result["completed"], result["recorded"]) == (1, 2, recorded)
        assert result["missing"] == [third["custom_id"]]
        assert result["failed"] == {second["custom_id"]: "batch_expired"}
        assert result["retry_files"] == [str(retry)]
    assert retry.read_text().splitlines() == source.read_text().splitlines()[1:3]
    assert (folder / "retry-0001.jsonl").read_text() == "mine"

    again = saved(tmp_path / "again.jsonl", answers(retry, "job-2"))
    status, text, _ = command("reconcile", folder, output, errors, again, "--ledger", ledger)
    assert (status, "4 of 4" in text, "2 new, 2 there already" in text) == (0, True, True)
    total = read_ledger(ledger).total
    assert total.cost == tokens * TOKEN * Decimal("0.67")
    assert (total.predicted_tokens, total.mispredicted_requests) == (tokens, 0)


@pytest.mark.parametrize("has_id", [True, False], ids=["with batch_id", "without"])
def test_a_line_counts_once_and_two_jobs_both_count(ledger, has_id):
    def line(job):
        body = reply(1_000_000) | {"data": [{"embedding": [job / 3]}]}
        named = {"batch_id": f"job-{job}"} if has_id else {}
        return named | {"custom_id": "a", "response": {"body": body}}

    meter = Meter(ledger=ledger)
    for each in (
        line(1),
        json.dumps(line(1)),
        json.dumps(line(1), indent=1, sort_keys=True),
        line(2),
    ):
        meter.record(each)
    assert meter.cost == 2 * Decimal("0.0402")


def test_odd_output_is_listed(folder, tmp_path):
    lines = answers(folder / "batch-0001.jsonl")
    lines[0]["response"]["body"]["usage"]["total_tokens"] += 1
    stray, twice = lines[1] | {"custom_id": "other"}, lines[1] | {"batch_id": "job-2"}
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, [*lines[:2], stray, twice, lines[2]]))
    (tmp_path / "out.jsonl.gz").write_bytes(gzip.compress(text.encode()[:-9]))
    meter = Meter()
    with meter.scope(job="nightly"):
        result = meter.reconcile(folder, tmp_path / "out.jsonl.gz")
    assert (result.unexpected, result.repeated) == (("other",), (lines[1]["custom_id"],))
    assert [fault.partition(":")[0] for fault in result.unreadable] == [
        f"{tmp_path / 'out.jsonl.gz'}, line 9"
    ]
    assert (result.retry_files, result.complete) == ((), False)
    assert (result.billed.requests, result.billed.mispredicted_requests) == (4, 1)
    assert meter.report("job").groups == {("nightly",): result.billed}


def written(vo, folder, texts, model="voyage-4", **options):
    source = saved(folder.with_suffix(".jsonl"), [{"text": text} for text in texts])
    vo.write_batch(source, model, folder, **options)
    return folder / "batch-0001.jsonl"


def test_another_nights_output(command, vo, folder, tmp_path):
    """Its first request is as full as this folder's, and only its second is of another size."""
    other = answers(written(vo, tmp_path / "other", [words(2)] * 1_001), "job-0")
    output, ledger = saved(tmp_path / "output.jsonl", other), tmp_path / "spend.db"
    status, text, _ = command("reconcile", folder, output, "--ledger", ledger)
    assert (status, "0 of 4" in text) == (1, True)
    assert "request-0000002: it has 1 result for 1,000 inputs" in text
    assert (folder / "retry-0001.jsonl").read_text() == (folder / "batch-0001.jsonl").read_text()
    total = read_ledger(ledger).total
    assert (total.total_tokens, total.requests, total.predicted_requests) == (1_001, 2, 0)

    own = saved(tmp_path / "own.jsonl", answers(folder / "batch-0001.jsonl"))
    result = json.loads(command("reconcile", folder, output, own, "--json")[1])
    assert (result["completed"], result["repeated"], result["complete"]) == (4, [], False)
    assert result["unexpected"] == [*result["mismatched"]] == [line["custom_id"] for line in other]


ONE = {"embedding": [0.5], "text": '"embedding": "data":'}
SCORE = {"relevance_score": 0.5}


@pytest.mark.parametrize(
    ("model", "changes", "why"),
    [
        ("voyage-4", {"data": [ONE] * 3, "model": "voyage/voyage-4"}, None),
        ("voyage-4", {"data": [ONE] * 1_000}, "it has 1,000 results for 3 inputs"),
        ("voyage-4", {"data": [ONE] * 2}, "it has 2 results for 3 inputs"),
        ("voyage-4", {}, None),
        ("voyage-4", {"data": None}, None),
        ("voyage-4", {"data": []}, None),
        ("voyage-4", {"model": "voyage-4-lite"}, "it is from voyage-4-lite, not voyage-4"),
        ("rerank-2.5", {"data": [SCORE]}, None),
        ("rerank-2.5", {"results": [SCORE] * 4}, "it has 4 results for 3 inputs"),
        ("voyage-context-3", {"data": [{"data": [ONE]}] * 3}, None),
        ("voyage-context-3", {"data": [{"data": [ONE] * 3}]}, "it has 1 result for 3 inputs"),
        (
            "voyage-context-3",
            {"data": [{"data": [ONE] * 2}] * 3},
            "it has 6 embeddings for 3 chunks",
        ),
    ],
)
def test_a_line_is_held_against_its_request(vo, tmp_path, model, changes, why):
    options = {"query": "why?"} if "rerank" in model else {}
    written(vo, tmp_path / "requests", ["a", "b", "c"], model, **options)
    id, body = "request-0000001", {"usage": {"total_tokens": 3}} | changes
    output = saved(tmp_path / "output.jsonl", [{"custom_id": id, "response": {"body": body}}])
    result = (meter := Meter()).reconcile(tmp_path / "requests", output)
    assert (result.mismatched.get(id), meter.usage["total_tokens"]) == (why, 3)
    assert result.missing == result.unexpected == ((id,) if why else ())
    assert len(result.retry_files) == bool(why)


def test_the_wrong_files(command, folder, tmp_path):
    status, text, _ = command("reconcile", folder, folder / "batch-0001.jsonl")
    assert (status, "not its input" in text, "still running" in text) == (1, True, True)
    assert "batch map" in command("reconcile", tmp_path, folder / "map.json")[2]
    assert "can't be read" in command("reconcile", folder, tmp_path / "none.jsonl")[2]
    (folder / "map.json").write_text('{"format": 2}')
    assert "Upgrade" in command("reconcile", folder, folder / "map.json")[2]
