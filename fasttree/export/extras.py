"""Optional dependencies, imported with an error that says what to install."""

import importlib
from types import ModuleType


def require_extra(module: str, extra: str) -> ModuleType:
    """Import a module that fasttree's extra of that name installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        advice = f"run `pip install '.[{extra}]'` in fasttree's clone"
        raise ImportError(
            f"this needs {package}, from the extra fasttree[{extra}]: {advice}", name=package
        ) from error
