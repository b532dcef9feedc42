"""Environments, timing in new processes, and tables."""

import functools
import gc
import json
import os
import subprocess
import sys
import time
import timeit

from tests.support.vocabulary import official_sdk_cache
from tests.support.wheels import CACHE, ROOT

NEW, OLD = "1.x", "0.23"
_REQUIREMENTS = {NEW: [f"{ROOT}[test]", "tokenizers>=1"], OLD: [f"{ROOT}[bench]"]}
# A child's peak memory starts at its parent's, so the parent has to be small.
_MEASURE = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\0", time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def make_environment(folder, *requirements):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pip = [folder / "bin/python", "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, *requirements], check=True, stdout=sys.stderr)


@functools.cache
def python(line):
    """An interpreter with this checkout and that line of tokenizers. 0.23 has the alternatives."""
    folder = CACHE / f"environment-{line}"
    make_environment(folder, "--editable", *_REQUIREMENTS[line])
    return folder / "bin/python"


def variables():
    """Everyone loads the same file from a warm Hugging Face cache, with no request."""
    dropped = ("PYTHONDONTWRITEBYTECODE", "VOYAGE_TOK_TOKENIZERS")
    kept = {name: value for name, value in os.environ.items() if name not in dropped}
    return kept | {
        "HF_HUB_CACHE": str(official_sdk_cache()),
        "HF_HUB_OFFLINE": "1",
        # markitdown loads onnxruntime, which would report its use to Microsoft.
        "ORT_DISABLE_TELEMETRY": "1",
        "TRANSFORMERS_VERBOSITY": "error",
    }


def process(line, *arguments):
    """The seconds, peak megabytes and output of a whole Python process."""
    command = [sys.executable, "-S", "-c", _MEASURE, python(line), *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, cwd=ROOT, env=variables(), check=True)
    output, _, figures = done.stdout.decode().rpartition("\0")
    return *map(float, figures.split()), output


def best_process(line, *arguments, runs=5):
    return min(process(line, *arguments) for _ in range(runs))


def best_of_each(commands, runs):
    """In turns, so that a slow spell of the machine falls on all alike."""
    rounds = [[process(*command) for command in commands] for _ in range(runs)]
    return list(map(min, zip(*rounds, strict=True)))


def in_new_process(line, function, *arguments):
    """What a module-level function returns, as JSON, when it is a new process's only work."""
    call = f"import json; from {function.__module__} import {function.__name__} as f"
    return json.loads(process(line, "-c", f"{call}; print(json.dumps(f(*{arguments!r})))")[2])


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def steady(work, budget=0.3):
    """The least time of a call that is repeated for about `budget` seconds."""
    first = timed(work)[0]
    if first > 2:
        return first
    number = max(1, int(budget / 5 / timed(work)[0]))
    return min(timeit.repeat(work, "gc.enable()", number=number, globals={"gc": gc})) / number


def same(*results):
    if any(result != results[0] for result in results):
        raise SystemExit(f"The contenders disagree: {results}")


def seconds(value):
    unit, size = (
        ("s", 1) if value >= 0.9995 else ("ms", 1e-3) if value >= 0.9995e-3 else ("µs", 1e-6)
    )
    return f"{value / size:.3g} {unit}"


def times(ratio):
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2f}x" if ratio < 3 else f"{ratio:.1f}x"


def at_least(job, ratio, target, detail=""):
    return job, detail, times(ratio), f"{target:,}x", "met" if ratio >= target else "**missed**"


def against(job, ours, theirs, target):
    """Of two results that each start with their seconds."""
    detail = f"{seconds(ours[0])} against {seconds(theirs[0])}"
    return at_least(job, theirs[0] / ours[0], target, detail)


def under(job, figure, target, unit, detail=""):
    verdict = "met" if figure < target else "**missed**"
    return job, detail, f"{figure:.3g} {unit}", f"under {target} {unit}", verdict


def print_table(title, header, rows):
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
