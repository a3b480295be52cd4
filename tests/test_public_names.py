"""docs/api.md and the public modules, held to each other: names, members and signatures."""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from prometheus_client import REGISTRY

import taskmill

PACKAGE = Path(taskmill.__file__).parent
PAGE = (Path(__file__).parent.parent / "docs/api.md").read_text()
SECTIONS = dict(re.findall(r"^## `([\w.]+)`\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL))
CODE = re.compile(r"`(?:await )?(\w+)[^`]*`")
SHOWN_BY_NAME = {id(...): "...", id(REGISTRY): "REGISTRY"}
NOT_FOR_USERS = {"StoreUnavailable": {"is_row_lock"}}


def entries(section):
    """Each name's text: a heading with all under it, or a row of a table that has no such heading."""
    found = {}
    for part in re.split(r"^### ", section, flags=re.MULTILINE):
        for entry in [part] if part.startswith("`") else re.findall(r"^\| (`.*)", part, re.MULTILINE):
            found[CODE.match(entry)[1]] = entry
    return found


ENTRIES = {module: entries(section) for module, section in SECTIONS.items()}
NAMES = [(module, name) for module in SECTIONS for name in import_module(module).__all__]
PUBLIC = [getattr(import_module(module), name) for module, name in NAMES]


class Verbatim(str):
    __repr__ = str.__str__


def spelling(name, value):
    """How the page writes it: with its parameters, if it can be called."""
    if not (inspect.isfunction(value) or inspect.isclass(value)):
        return f"`{name}`"
    parameters = [
        each.replace(annotation=each.empty, default=Verbatim(SHOWN_BY_NAME.get(id(each.default), repr(each.default))))
        if each.default is not each.empty
        else each.replace(annotation=each.empty)
        for each in inspect.signature(value).parameters.values()
        if each.name != "self"
    ]
    return f"`{'await ' * inspect.iscoroutinefunction(value)}{name}{inspect.Signature(parameters)}`"


def members(kind):
    """Those that a class adds to its public and standard-library bases."""
    documented = [base for base in kind.__mro__[1:] if base in PUBLIC or not base.__module__.startswith("taskmill")]
    return all_members(kind) - set().union(*map(all_members, documented))


def all_members(kind):
    names = set(dir(kind)) | set(getattr(kind, "__members__", ()))
    for base in kind.__mro__:
        names |= set(inspect.get_annotations(base))
        if inspect.isfunction(init := vars(base).get("__init__")) and init.__code__.co_filename.endswith(".py"):
            assigned = re.findall(r"^ +(self\..*?) =", inspect.getsource(init), re.MULTILINE)
            names |= set(re.findall(r"self\.(\w+)", " ".join(assigned)))
    return {name for name in names if not name.startswith("_")}


def test_the_page_has_every_module_that_exports_names():
    exporting = {
        ".".join(("taskmill", *path.relative_to(PACKAGE).with_suffix("").parts)).removesuffix(".__init__")
        for path in PACKAGE.rglob("*.py")
        if re.search(r"^__all__", path.read_text(), re.MULTILINE)
    }
    assert {name for name in exporting if not re.search(r"\._|\.cli", name)} == SECTIONS.keys()


@pytest.mark.parametrize("module", SECTIONS)
def test_the_page_lists_exactly_the_exported_names(module):
    assert sorted(ENTRIES[module]) == sorted(import_module(module).__all__)


@pytest.mark.parametrize(("module", "name"), NAMES)
def test_an_entry_has_the_real_signatures_and_members(module, name):
    value, entry = getattr(import_module(module), name), ENTRIES[module][name]
    if inspect.isfunction(value) or entry.startswith(f"`{name}("):
        assert entry.startswith(spelling(name, value))
    if not inspect.isclass(value):
        return
    for member in members(value) - NOT_FOR_USERS.get(name, set()):
        assert spelling(member, inspect.getattr_static(value, member, None)) in entry
    listed = re.findall(r"^\| (`.*?) \|", entry, re.MULTILINE)
    if " | " in entry.partition("\n")[0]:
        listed = entry.split(" | ")[-1:]
    assert set(CODE.findall(" ".join(listed))) <= all_members(value)


def test_an_in_memory_program_loads_the_core_alone_yet_sees_every_name():
    code = """
import sys, taskmill
taskmill.TaskQueue, taskmill.Router, taskmill.task
assert set(taskmill.__all__) == {name for name in dir(taskmill) if not name.startswith("_")}
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"taskmill._durable", "taskmill._stores", "sqlite3", "msgspec", "anyio", "rich", "typer"} & set(loaded)


@pytest.mark.parametrize("name", list({getattr(taskmill, name).__module__: name for name in taskmill.__all__}.values()))
def test_any_name_can_be_the_first_one_imported(name):
    subprocess.run([sys.executable, "-c", f"from taskmill import {name}"], check=True)
