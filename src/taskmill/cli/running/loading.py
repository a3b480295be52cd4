"""Imports what the command line names."""

import contextlib
import importlib
import inspect
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from taskmill.cli.errors import MISUSED, Problem


def load_module(given: str) -> ModuleType:
    """Import `shop.tasks` or `shop/tasks.py`. An error in the module's own code passes through."""
    name = given.strip()
    if name.endswith(".py") or os.sep in name:
        return _load_path(name)
    if ":" in name:
        raise Problem(f"{given!r} is not a module; name the module alone, as in {name.partition(':')[0]!r}", MISUSED)
    if not all(name.split(".")):
        raise Problem(f"{given!r} is not a module; give a name such as shop.tasks, or a .py file", MISUSED)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise Problem(f"there is no module {name!r} in {os.getcwd()} or on Python's path", MISUSED) from None


def load_lifespan(given: str) -> Any:
    module, colon, name = (part.strip() for part in given.rpartition(":"))
    if not (module and colon and name):
        raise Problem(f"--lifespan takes MODULE:NAME, such as shop.tasks:resources, got {given!r}", MISUSED)
    lifespan = getattr(load_module(module), name, None)
    if lifespan is None:
        raise Problem(f"--lifespan: {module} has nothing named {name!r}", MISUSED)
    return contextlib.asynccontextmanager(lifespan) if inspect.isasyncgenfunction(lifespan) else lifespan


def _load_path(given: str) -> ModuleType:
    """Imports a file under the name that its tasks have when it runs as a script."""
    path = Path(os.path.abspath(os.path.expanduser(given)))
    is_package = (path / "__init__.py").is_file()
    file = path / "__init__.py" if is_package else path.parent / f"{path.name.removesuffix('.py')}.py"
    if not file.is_file():
        raise Problem(f"there is no Python file {given!r} (the current folder is {os.getcwd()})", MISUSED)
    parts, root = [path.name.removesuffix(".py")], path.parent
    while (root / "__init__.py").exists() and root.name:
        parts.insert(0, root.name)
        root = root.parent
    if any("." in part for part in parts):
        raise Problem(f"{given!r} cannot be imported, because of a dot in its name; rename it", MISUSED)
    sys.path.insert(0, str(root))
    sys.path.append(str(path.parent))  # a script can import its neighbours
    name = ".".join(parts)
    module = load_module(name)
    if not (found := getattr(module, "__file__", None)) or not file.samefile(found):
        raise Problem(f"{given!r} cannot be imported, because {name!r} already means {module!r}; rename it", MISUSED)
    return module
