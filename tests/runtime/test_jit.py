import os
import subprocess
import sys

import numba
import numpy as np

from nearfit.runtime import lanes
from nearfit.runtime.jit import once_compiled
from nearfit.runtime.lanes import exp2, greatest, least, load, maximum, minimum, sqrt, store, total


def python(code, *arguments, **variables):
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def every_operation(values, results):
    a, b = load(values, (0, 0)), load(values, (1, 0))
    store(results, (0, 0), (a + b) * 2 - 1.0 / b)
    store(results, (1, 0), lanes.where_less(a, b, minimum(a, 0.5), maximum(a, b)))
    store(results, (2, 0), sqrt(lanes.absolute(a - b)) + total(a) * least(b) - greatest(b))
    store(results, (3, 0), exp2(0.0 - a * 400.0))
    store(results, (4, 0), lanes.power_ladder(3.0, 9.0, 81.0))
    return lanes.any_less(a, b), lanes.any_less(a, 0.0)


def test_compiled_lanes_match_their_plain_definitions(random):
    values, compiled, plain = random.random((2, 8)), np.empty((5, 8)), np.empty((5, 8))
    assert (
        numba.njit(every_operation)(values, compiled)
        == every_operation(values, plain)
        == (True, False)
    )
    np.testing.assert_allclose(compiled, plain, rtol=1e-14)
    np.testing.assert_allclose(compiled[3], 2 ** (-400 * values[0]), rtol=1e-13)
    np.testing.assert_array_equal(compiled[4], 3.0 ** np.arange(8))


def test_work_is_repeated_only_if_it_compiled():
    @numba.njit
    def double(x):
        return 2 * x

    calls = []
    for expected in ([2, 2], [2, 2, 2]):
        once_compiled(lambda: calls.append(double(1)))
        assert calls == expected


def test_importing_loads_no_heavy_library():
    code = "import sys, nearfit, nearfit.cli; print(*sys.modules)"
    heavy = {
        "numpy",
        "pandas",
        "pyarrow",
        "matplotlib",
        "PIL",
        "jinja2",
        "sklearn",
        "numba",
        "dask",
    }
    assert not heavy & set(python(code).split())


def test_lanes_need_no_instruction_that_only_this_processor_has():
    """LLVM aborts on one that its target lacks. .ci/run compiles the small jobs this way too."""
    code = f"""
import runpy, numpy
test = runpy.run_path({__file__!r})["test_compiled_lanes_match_their_plain_definitions"]
test(numpy.random.default_rng(0))
"""
    python(code, NUMBA_CPU_NAME="generic")
