"""A function shipped as a recipe must behave as one shipped by cloudpickle."""

import pickle
import subprocess
import sys
import textwrap

import cloudpickle
import pytest

from vonk import _closures

# Each defines `functions`, outside any importable module, and `use`, which exercises copies.
PLAIN = {
    "constants": """
        A, B = 3, ("x", 1.5, None, b"y", 2j)
        functions = (lambda x: (x + A, B), None)
        use = lambda f, absent: (f(1), absent)
    """,
    "unused globals stay behind": """
        import threading
        lock = threading.Lock()
        functions = (lambda x: x.lock if x else sorted(globals()),)
        use = lambda f: f(0)
    """,
    "recursion": """
        def even(n): return n == 0 or odd(n - 1)
        def odd(n): return n != 0 and even(n - 1)
        functions = (even, odd)
        use = lambda e, o: (e(7), o(7), e.__globals__["odd"] is o)
    """,
    "globals are shared and writable": """
        total = 0
        def add(x):
            global total
            total += x
        functions = (add, lambda: total)
        use = lambda add, read: (add(2), add(3), read())
    """,
    "cells are each function's own": """
        def make():
            n = 0
            def bump():
                nonlocal n
                n += 1
                return n
            return bump, lambda: n
        functions = make()
        use = lambda bump, read: (bump(), bump(), read())
    """,
    "a cell that is empty or holds its function": """
        def make():
            def walk(n): return walk(n - 1) + 1 if n else 0
            def early(): return late
            return walk, early
            late = 1
        functions = make()
        use = lambda walk, early: (walk(3), repr(early.__closure__[0]).endswith("empty>"))
    """,
    "mutable values keep their identity": """
        seen = []
        table = {"seen": seen}
        functions = (lambda x: seen.append(x), lambda: table)
        use = lambda put, get: (put(1), get())
    """,
    "imports": """
        import os.path, operator, xml.dom.minidom
        from collections import Counter
        from math import sqrt
        functions = (
            lambda: (os.path.sep, sqrt(4), Counter("aa"), xml.dom.minidom.__name__),
            operator.add, str.upper, len, int,
        )
        use = lambda f, add, upper, size, kind: (f(), add(1, 2), upper("a"), size([]), kind)
    """,
    "attributes": '''
        def f(a: int, b=[1], *, c: "text" = 2) -> list[str]:
            """Words."""
            b.append(a)
            return b, c, f.note
        f.note, f.__qualname__ = "n", "renamed"
        functions = (f,)
        names = "__name__ __qualname__ __module__ __doc__ __annotations__ __kwdefaults__".split()
        use = lambda f: (f(2), f(3), [getattr(f, name) for name in names])
    ''',
    "nested code": """
        K, L, M = 1, 2, 3
        def f(xs):
            class Inner:
                def get(self): return M
            return [x + K for x in xs], (lambda: L)(), Inner().get()
        functions = (f,)
        use = lambda f: f([1])
    """,
    "more names than a byte counts": "\n".join(
        [
            *(f"g{i} = {i}" for i in range(300)),
            f"functions = (lambda: [{', '.join(f'g{i}' for i in range(300))}],)",
            "use = lambda f: f()",
        ]
    ),
}
GENERAL = {
    "a class": """
        class Box:
            size = 2
        functions = (lambda: Box.size,)
        use = lambda f: f()
    """,
    "a function within a value": """
        table = {"double": lambda x: 2 * x}
        functions = (lambda x: table["double"](x),)
        use = lambda f: f(4)
    """,
    "a method": """
        import fractions
        functions = (fractions.Fraction(1, 2).__add__,)
        use = lambda f: f(1)
    """,
}


def defined(source):
    namespace = {"__name__": "__main__"}
    exec(textwrap.dedent(source), namespace)
    return namespace["functions"], namespace["use"]


@pytest.mark.parametrize("name", [*PLAIN, *GENERAL])
def test_copies_behave_as_cloudpickles_do(name):
    functions, use = defined({**PLAIN, **GENERAL}[name])
    blob = _closures.dump_functions(functions)
    expected = use(*pickle.loads(cloudpickle.dumps(functions)))

    assert blob.startswith(b"R" if name in PLAIN else b"P")
    assert use(*_closures.load_functions(blob)) == expected
    assert use(*_closures.load_functions(blob)) == expected, "the first copy left a trace"


def test_a_recipe_imports_submodules_and_not_cloudpickle():
    functions, _ = defined(PLAIN["imports"])
    program = (
        "import sys; from vonk._closures import load_functions;"
        "print(load_functions(sys.stdin.buffer.read())[0]()[-1], 'cloudpickle' in sys.modules)"
    )
    blob = _closures.dump_functions(functions)
    done = subprocess.run([sys.executable, "-c", program], input=blob, capture_output=True)
    assert done.stdout.split() == [b"xml.dom.minidom", b"False"], done.stderr


@pytest.mark.parametrize("source", [PLAIN["recursion"], GENERAL["a class"] + "    functions *= 2"])
def test_a_blob_can_lose_its_first_functions(source):
    functions, _ = defined(source)
    blob = _closures.without_first(_closures.dump_functions(functions), 1)
    assert [f.__name__ for f in _closures.load_functions(blob)] == [functions[1].__name__]


def test_modules_registered_with_cloudpickle_travel_by_value():
    cloudpickle.register_pickle_by_value(textwrap)
    try:
        (copy,) = _closures.load_functions(_closures.dump_functions((textwrap.indent,)))
    finally:
        cloudpickle.unregister_pickle_by_value(textwrap)
    assert copy is not textwrap.indent
    assert copy("a", " ") == " a"
