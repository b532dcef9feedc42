"""Python runs this as it starts, in every process under `voyage-tok run`."""

import os
import sys


def _join_the_run() -> None:
    """Load the package above this folder by its path, since voyage_tok may not be installed."""
    import importlib.util

    folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    name = "_voyage_tok_wire"
    spec = importlib.util.spec_from_file_location(name, os.path.join(folder, "__init__.py"))
    assert spec is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    importlib.import_module(name + ".child").join()


def _run_the_programs_own() -> None:
    """Run the sitecustomize that this one hides, if there is one."""
    import importlib.machinery
    import importlib.util

    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [each for each in sys.path if os.path.abspath(each) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


try:
    _join_the_run()
except Exception as error:
    # Python would print the error and go on, with no budget and no mock.
    print("voyage-tok: this Python can't be metered, so it stops:", repr(error), file=sys.stderr)
    os._exit(1)
_run_the_programs_own()
