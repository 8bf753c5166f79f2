"""Every public name is a plain definition whose docstring matches it, and whose examples run."""

import doctest
import importlib
import importlib.util
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import rocmini
from rocmini import sparse
from rocmini.runtime.dispatch import why_no_gpu

MODULES = [
    "rocmini",
    "rocmini.fft",
    "rocmini.nufft",
    "rocmini.signal",
    "rocmini.sparse",
    "rocmini.sparse.csgraph",
    "rocmini.sparse.linalg",
]
MODULES += [f"rocmini.{extra}" for extra in ("dask", "torch") if importlib.util.find_spec(extra)]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
    if name != "LinearOperator"  # SciPy's or CuPy's
}
OWN = {n: v for n, v in PUBLIC.items() if getattr(v, "__module__", "").startswith("rocmini")}
FUNCTIONS = {name: value for name, value in OWN.items() if not inspect.isclass(value)}
MEMBERS = {
    f"{name}.{member}": value
    for name, kind in OWN.items()
    if inspect.isclass(kind)
    for member, value in inspect.getmembers(kind)
    if not member.startswith("_") and (callable(value) or isinstance(value, property))
}
WITH_EXAMPLES = {v: n for n, v in {**MEMBERS, **OWN}.items() if ">>>" in (v.__doc__ or "")}


def documented_parameters(text):
    section = re.search(r"Parameters\n-+\n(.*?)(\n\n|\Z)", text, re.DOTALL)
    entries = re.findall(r"^(\S[^:\n]*)", section[1], re.MULTILINE) if section else []
    return [name.strip("* ") for entry in entries for name in entry.split(",")]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    function, text = inspect.unwrap(FUNCTIONS[name]), inspect.getdoc(FUNCTIONS[name])
    signature = inspect.signature(function, eval_str=True)
    assert function.__code__.co_qualname == name.rpartition(".")[2]  # no factory made it
    assert sorted(documented_parameters(text)) == sorted(signature.parameters)
    assert all(p.annotation is not p.empty for p in signature.parameters.values())
    assert signature.return_annotation is not signature.empty
    assert bool(re.search(r"(Returns|Yields)\n-+", text)) == (
        signature.return_annotation is not None
    )


def test_members():
    assert len(MEMBERS) > 500
    for name, member in MEMBERS.items():
        assert inspect.getdoc(member), name
        if listed := documented_parameters(inspect.getdoc(member)):
            assert sorted(listed) == sorted(list(inspect.signature(member).parameters)[1:]), name


@pytest.mark.parametrize("value", WITH_EXAMPLES, ids=WITH_EXAMPLES.get)
def test_examples(value):
    cp = np if why_no_gpu() else importlib.import_module("cupy")
    names = {"cp": cp, "np": np, "rocmini": rocmini, "fft": rocmini.fft, "sparse": sparse}
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(value), names, "example", None, None)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed


def test_the_reference_lists_every_name():
    listed, module = set(), None
    for line in (Path(__file__).parents[1] / "docs/reference.rst").read_text().splitlines():
        module = line.partition("currentmodule:: ")[2] or module
        listed.add(f"{module}.{line.strip()}")
    assert set(OWN) <= listed


def test_folders_are_small_and_say_their_job():
    for init in Path(rocmini.__file__).parent.rglob("__init__.py"):
        assert init.read_text("utf-8").startswith('"""'), init
        assert len(list(init.parent.glob("*.py"))) <= 16, init
