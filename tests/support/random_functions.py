"""Seeded random functions and awkward values, to hold the compiler to the interpreter.

As a program, it runs that many cases from a seed and prints those that differ:

    PYTHONPATH=tests python -m support.random_functions CASES [SEED]
"""

import itertools
import random
import re
import resource
import sys
import textwrap
import warnings

import vonk

INF, NAN = float("inf"), float("nan")
INTS = [0, 1, -1, 2, -2, 3, 5, -7, 10, 255, 1000, -999, 2**31, 2**53, 2**53 + 1, -(2**53) - 1]
INTS += [2**61 - 1, 2**62, 2**63 - 1, -(2**63), 2**63, 3037000500, 10**18, True, False]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, 2.5, -2.5, 0.1, 0.125, 2.675, 1e-5, 1e-4, 1e15, 1e16]
FLOATS += [1 / 3, -7.25, 1e100, -1e100, 1e308, 5e-324, 2.0**53, 2.0**63, 99.995, INF, -INF, NAN]
TEXTS = ["", " ", "a", "ab", "A,b,,C", " pad\t", "x y  z", "12", "-7", "+3", " 4 ", "1_0", "-", "."]
TEXTS += ["0.5", "-0.0", "1.", ".5", "1e3", "inf", "nan", "9007199254740993", "0.1234567890123456"]
TEXTS += [
    "é",
    "naïve café",
    "ΟΔΟΣ Σ",
    "ß",
    "İi",
    "ǅ",
    "\u212a",
    "٣",
    "²",
    "日本 語",
    "😀x",
    "\ud800",
]
TEXTS += ["a\xa0b\u2003c\x1cd\x85", "\u200b \u3000", "a\0b", "{}{}", "%s", "aaaa", "@[`{Zz"]
TEXTS += ["it's", "a\\b", '"\x7f', "a\0", "\xad\xa1ȿɀ"]
TEXTS += ["one,two,three,four,five,six,seven,eight", "exactly16 bytes,", "long é " * 700]
ALPHABETS = ["ab, \t.-019éΣ\x1c\x85\u2003", "aaaé"]  # The second makes parts that overlap.
OTHERS = [None, b"", b"12", b"a b", (), (1,), (None, 1), (1, (2, "a")), [], [[1], [2]], {}, {1: 2}]
OTHERS += [{"a": 1, "b": [2]}, 1j, range(3), frozenset([1])]

PREAMBLE = """
import collections, functools, itertools, math, operator, re
Point = collections.namedtuple("Point", "x count")
TABLE = {"a": 1, "ab": 2.5, "é": "x", 1: (1, 2), 2: None, 10: [3], "": 0}
MIXED = {1.0: "float", (1, "a"): "tuple", "a": "text", True + True: "two"}
STOP, LISTED, LIMIT = {"a", "", "é", 3}, ["ab", 5, None], 7
WORD = re.compile(r"(\\w)(\\w*)")
def scale(v, by=2, *, plus=0):
    return v * by + plus
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)
def each(*values):
    for value in values:
        yield value
"""

# What an expression of each type may be. <type> is any expression of that type.
GRAMMAR = {
    "int": """<int> + <int> | <int> - <int> | <int> * <int> | <int> // <int> | <int> % <int>
        | -<int> | ~int(<int>) | <int> & <int> | <int> ^ <int> | operator.or_(<int>, <int>)
        | <int> >> <small> | <int> << <small> | <int> ** <small> | abs(<int>) | len(<str>)
        | len(<any>) | len(<dict>) | int(<float>) | int(<str>) | int(<bool>) | round(<float>)
        | math.floor(<float>) | math.ceil(<number>) | <str>.find(<str>)
        | <str>.find(<str>, <small>) | <str>.count(<str>) | <str>.index(<str>)
        | <ints>.index(<int>) | <ints>.count(<number>) | sum(<ints>) | LIMIT | <ints>[<small>]
        | max(<ints>) | min(<int>, <int>) | max(<ints>, default=<int>) | min(<ints>, key=abs)
        | ord(<str>) | scale(<int>) | scale(<int>, plus=<int>, by=3) | factorial(<small>)
        | Point(<int>, <int>).count | Point(count=<int>, x=<any>)[1]
        | functools.reduce(operator.add, <ints>)
        | functools.reduce(lambda a, b: a - b, <ints>, 1) | functools.partial(scale, 2)(<int>)
        | next(iter(<ints>)) | next(each(), <int>) | sum(k * i for k in <ints> if k)
        | divmod(<int>, <int>)[<small>] | scale(*<ints>) | len(range(<int>, <int>, <int>))
        | <ints>.index(<int>, <small>) | LISTED.index(<any>, <small>)
        | LISTED.index(<any>) | LISTED.count(<any>) | len(TABLE.items())
        | len(set(<words>)) | <bytes>[<small>] | <bool>""",
    "float": """<number> + <float> | <float> - <number> | <number> * <float>
        | <number> / <number> | <float> // <number> | <number> % <float> | <float> % <int>
        | <float> ** <number> | -<float> | float(<str>) | float(<int>) | abs(<float>)
        | round(<float>, <small>) | sum(<numbers>) | sum(<numbers>, <float>)
        | max(<float>, <number>) | min(<numbers>) | math.sqrt(<number>) | math.log(<number>)
        | math.log(<number>, 2) | math.exp(<number>) | math.sin(<number>)
        | math.pow(<number>, <number>) | math.radians(<number>) | math.log10(<number>) | math.pi
        | math.atan2(<number>, <number>) | math.log2(<int>) | math.acos(<float>)
        | math.fabs(<int>) | float(str(<float>)) | <small> / 8 | <int> / 1000""",
    "bool": """<number> < <number> | <number> <= <number> < <number> | <number> == <number>
        | <int> != <float> | <int> >= <int> | <str> < <str> | <str> == <str> | <any> == <any>
        | <any> != <any> | <any> > <any> | <tuple> <= <tuple> | <ints> < <ints> | not <any>
        | not not <any> | <any> is None | <any> is not None | <bool> is True | <str> in <str>
        | <number> in <numbers> | <str> not in <words> | <any> in STOP | <any> in LISTED
        | <any> in TABLE.keys() | <any> in <dict>.keys() | <any> in TABLE.values()
        | <any> in TABLE | <any> in <dict> | <any> in (1, "a", None) | <any> in {2, "ab"}
        | <int> in range(<small>, <small>) | <bool> & <bool> | <str>.startswith(<str>)
        | bool(<any>) | <str>.endswith((<str>, <str>)) | <str>.isdigit() | <str>.isalpha()
        | <str>.isalnum() | <str>.isupper() | any(<numbers>) | all(w for w in <words>)
        | any(k > i for k in <ints>) | isinstance(<any>, (int, str)) | isinstance(<any>, list)
        | isinstance(<any>, float) | type(<any>) is int | type(<any>) == str
        | math.isnan(<number>) | bool(WORD.match(<str>))
        | i == float(i) | j + 0.0 < j | (i, 1) > (i * 1.0, 1)
        | <dict> == None | <bytes> == <any>""",
    "str": """<str> + <str> | <str> * <small> | <str>[<small>] | <str>[<small>:]
        | <str>[:<small>] | <str>[<int>:<int>] | <str>[::<small>] | <str>[1:-1]
        | <str>[<small>:<small>:<small>] | <str>.lower() | <str>.upper() | <str>.strip()
        | <str>.lstrip() | <str>.rstrip(<str>) | <str>.strip(" a,")
        | <str>.replace(<str>, <str>[:9]) | <str>.title() | <str>.zfill(5) | <str>[:9].join(<words>)
        | ",".join(str(k) for k in <numbers>) | str(<number>) | str(<any>) | repr(<str>)
        | <words>[<small>] | max(<words>, key=len) | min(<str>, <str>) | str.lower(<any>)
        | <str>.partition(<str>)[<small>] | "%s-%d" % (<any>, <number>) | "%.2f%%" % <number>
        | "%05d %3d" % (<int>, <int>) | "%08.3f %f" % (<float>, <number>) | "%s" % <any>
        | <str> % <any> | "{} {}".format(<any>, <number>)
        | "{1}{0:.1f}{{}}".format(<number>, <str>) | format(<any>) | <str>.format(<int>, <any>)
        | "{:03d}{a}".format(<int>, a=<str>) | format(<float>, ".0f") | f"{i}:{x}:{s}:{v}"
        | f"{x:.3f} {j:04d} {y:6.1f}" | f"{v!r:>5}{s!s}{i:{j % 9}d}" | re.sub("a", <str>[:9], <str>)
        | WORD.match(<str>).group(2) | WORD.search(<str>)[1] | <bytes>.decode() | chr(<small>)
        | repr(<any>) | str(<words>) | "".join(sorted(<str>[:40]))
        | s[<small>] + s[<small>:] + t[:2]
        | "{} {}".format(*<any>) | "-".join(*[<words>])
        | (lambda v: repr(<any>))(WORD.search(<str>))
        | <str>.translate(str.maketrans("", "", "a,"))""",
    "bytes": """<str>.encode() | <bytes> + <bytes> | <bytes>[<small>:] | <bytes> * 2
        | <bytes>.strip()""",
    "ints": """[<int>, <int>] | [<int>, *<ints>] | <ints> + <ints> | <ints> * <small>
        | <ints>[<small>:] | <ints>[::-1] | <ints>[<small>:<small>:<small>]
        | list(range(<small>)) | sorted(<ints>) | list(range(<small>, <small>, <small>))
        | [k * <int> for k in <ints>] | list(<bytes>) | [k for k in <ints> if <bool>]
        | [k + i for k in <ints> for i in (1, 2)] | [1, 2, 3] | sorted(<ints>, reverse=<bool>)
        | sorted(<ints>, key=lambda k: k % 3, reverse=True) | list(map(len, <words>))
        | list(filter(None, <ints>)) | list(reversed(<ints>))
        | list(map(operator.mul, <ints>, <ints>)) | [a - b for a, b in zip(<ints>, <ints>)]
        | list(itertools.chain(<ints>, <any>)) | <ints>.copy()
        | list(itertools.chain.from_iterable([<ints>, <any>]))
        | [(lambda: k + j)() for k in <ints>] | [n for n, _ in enumerate(<str>, <small>)]""",
    "numbers": """[<float>, <float>, <float>] | [<number>, <float>, <int>, <float>] | <ints>
        | <numbers> + <numbers> | sorted(<numbers>) | [k / 10 for k in <ints>] | [0.1] * <small>""",
    "words": """<str>.split() | <str>.split(",") | <str>.split(<str>)
        | <str>.split(<str>, <small>) | <str>.split(None, 1) | <str>.split(sep=" ")
        | <str>.rsplit(",", 1) | list(<str>[:9]) | [<str>, <str>] | sorted(<words>)
        | sorted(<words>, key=len) | sorted(set(<words>)) | [w.upper() for w in <words> if w]
        | list(set(w[:1] for w in <words>)) | len(frozenset(<dict>.keys()))
        | list(map(str.strip, <words>)) | <words>[1:] | re.split("[, ]", <str>)
        | re.findall("k|[é-ü]", <str>, re.I) | re.compile(<str>[:2], re.S).split(<str>)
        | re.findall("[a-z]+", <str>) | list(filter(str.isalpha, <words>))""",
    "tuple": """(<any>, <any>) | (<number>, <str>) | (<int>,) | tuple(<ints>)
        | <tuple> + <tuple> | <tuple>[<small>:] | Point(<any>, <number>) | (*<ints>, <any>)
        | <str>.partition(",") | divmod(<number>, <number>) | tuple(zip(<words>, <ints>, <str>))
        | tuple(<dict>.items()) | tuple(itertools.combinations(<ints>, 2))
        | operator.itemgetter(1, 0)(<any>) | tuple(sorted(zip(<numbers>, <words>)))
        | tuple(itertools.permutations(<ints>[:4], 2)) | tuple(itertools.product(<ints>, <words>))
        | Point._make(<any>) | Point._make(<tuple>) | tuple(k for k in each(<any>, <any>))""",
    "dict": """{"a": <any>, "b": <int>} | {<any>: <any>, <number>: <str>}
        | dict(a=<int>, b=<any>) | {w: len(w) for w in <words>} | dict(zip(<numbers>, <words>))
        | dict(<dict>) | <dict>.copy() | TABLE""",
    "any": """<int> | <float> | <str> | <bool> | <ints> | <words> | <tuple> | <dict> | <bytes>
        | None | <any> or <any> | <any> and <any> | <tuple>[<small>] | <dict>[<any>]
        | <dict>.get(<str>) | TABLE.get(<any>, <any>) | MIXED.get(<any>) | MIXED[<number>]
        | list(<dict>.values()) | <any> + <any> | <any> * <small> | <any>[<small>]
        | max(<any>, <any>) | sorted(<any>) | sum(<any>) | list(<any>)
        | re.I | undefined | later""",
    "number": """<int> | <float>""",
    "small": """<int> % 7 - 2 | len(<str>) % 5""",
}
FORMS = {kind: re.split(r"\s+\|\s+", forms) for kind, forms in GRAMMAR.items()}
VARIABLES = {"int": "i j", "float": "x y", "str": "s t", "ints": "ns", "words": "ws", "any": "v"}
STATEMENTS = [
    *("i = <int>", "x = <float>", "s = <str>", "ns = <ints>", "ws = <words>", "v = <any>"),
    *("i += <int>", "x *= <number>", "j //= <int>", "s += <str>", "i, j = j, <int>", "later = v"),
    *("s, t = <words>", "i, *ns = <ints>", "*ws, s, t = <words>", "(i, x), v = (j, y), i"),
    *("ns.append(<int>)", "ns += <ints>", "ws.extend(<words>)", "ns[<small>] = <int>", "ns *= 2"),
    *(
        "ns = list(ns); ns.sort(key=abs); j = ns.pop()",
        "v = [ns, ns]; ns.append(1)",
        "assert <bool>",
    ),
    *("v = {}; v[<any>] = <any>; v.setdefault(<str>, []).append(i)", "ns = ns[:]; ns[0] += 1"),
    "if <any>:\n<block>",
    "if <bool> and not <bool> or <bool>:\n<block>\nelif v is None:\n<block>\nelse:\n<block>",
    "for i in <ints>[:5]:\n<block>",
    "for s in <str>[:4]:\n    if <bool>:\n        continue\n<block>\nelse:\n<block>",
    "for j, (s, i) in enumerate(zip(<words>[:3], <ints>)):\n<block>\n    if <bool>:\n        break",
    "ns = ns[:3]\nfor j in ns:\n    if len(ns) < 6:\n        ns.append(<int>)",
    "turns = 0\nwhile turns < 4 and <bool>:\n    turns += 1\n    x = <float>",
    "try:\n<block>\nexcept ValueError:\n    i = -1\nfinally:\n    j = <int>",
    "def bump(by=<int>):\n    nonlocal i\n    i += by\n    return i\nj = i + bump() + i",
    "v = (k + j for k in <ints>)\nj = <int>\nv = list(v)",
    "for s, v in TABLE.items():\n    if <bool>:\n        break",
    "v = (z := <any>, z)",
    *("ns.insert(<int>, <int>)", "ns = ns[:]; ns.insert(<small>, i); ns.reverse()"),
    *("ws = ws[:]; del ws[<small>]", "v = <dict>.copy(); del v[<any>]", "del ns[<int>]"),
    *("i, j = map(abs, <ints>)", "s, t = each(*<words>)"),
    "z = iter(<ints>)\nv = zip(z, <words>)\nv = list(v), list(v), list(z)",
    "import math as maths\nfrom operator import neg\nx = neg(maths.sqrt(<number>))",
]
# How each kind of step gets its function's value. An error becomes a value too.
ENDINGS = {
    "map": ("return <result>", "return"),
    "filter": ("return <any>", "return"),
    "flatMap": ("yield <result>\nfor item in <words>:\n    yield item, <any>\n<change>", "yield"),
    "fold": ("return <total>", "return"),
}
FORMS["result"] = [*(f"<{kind}>" for kind in GRAMMAR), "i, j, x, y, s, ns, ws, v"]
FORMS["change"] = ["0", "0", "ns.append(1)", "ws.extend(<words>)"]
FORMS["total"] = [
    "[<int>, <str>[:9]]",
    "{1: <float>}",
    "(<ints>, <int>)",
    "[ns, (ns, <words>)]",
    "<number>",
    "<str>[:50]",
    "(<int>, <float>)",
    "(<str>[:9], (<bool>, None))",
    "v",
]
# Nesting makes each form rare, and an error beside it hides its result. So every other function is
# just one form, each in its turn, whose operands are these in theirs.
LONE_FORMS = [form for kind in GRAMMAR for form in FORMS[kind]]
OPERANDS = {kind: names.split() for kind, names in VARIABLES.items()} | {
    "number": ["(i, x)[len(ns) % 2]", "(y, j)[len(ws) % 2]"],
    "small": ["(j % 7 - 2)", "(len(t) % 5)", "(i % 5 - 2)"],
    "bytes": ["s.encode()", "t.encode()"],
    "any": ["v", "s", "i"],
}
RECORDS_PER_FUNCTION = 20  # So few that no function is given up for its doubts.


def value_of(kind, rng):
    if kind == "int" and rng.random() < 0.6:
        return rng.randint(-9, 20)
    if kind == "float" and rng.random() < 0.5:
        return round(rng.uniform(-1, 1) * 10 ** rng.randint(-4, 16), rng.randint(0, 17))
    if kind == "str" and rng.random() < 0.5:
        return "".join(rng.choices(rng.choice(ALPHABETS), k=rng.choice([1, 2, 3, 15, 17, 40])))
    if kind in ("ints", "words"):
        return [value_of("int" if kind == "ints" else "str", rng) for _ in range(rng.randint(0, 4))]
    if kind == "any":
        kind = rng.choice([*VARIABLES, "other", "other"])
        return rng.choice(OTHERS) if kind == "other" else value_of(kind, rng)
    return rng.choice({"int": INTS, "float": FLOATS, "str": TEXTS}[kind])


def record_of(rng):
    """Chance alone would seldom make one text part of another, or a float close to an int."""
    kinds = [kind for kind, names in VARIABLES.items() for _ in names.split()]
    i, j, x, y, s, t, *rest = (value_of(kind, rng) for kind in kinds)
    if rng.random() < 0.4:
        t = s[rng.randint(0, len(s)) :][: rng.randint(1, 3)]
    if rng.random() < 0.3:
        x, y = float(i), float(j)
    elif rng.random() < 0.3:
        x = rng.randint(-99, 99) / rng.choice([2, 4, 8])  # A tie, at some number of places.
    return i, j, x, y, s, t, *rest


def leaf(kind, rng):
    if kind in VARIABLES and rng.random() < 0.75:
        return rng.choice(VARIABLES[kind].split())
    if kind in ("int", "float", "str"):
        text = ascii(value_of(kind, rng))
        return f"float('{text}')" if text.lstrip("-") in ("inf", "nan") else f"({text})"
    simple = {"small": f"({rng.randint(-3, 6)})", "bytes": "b'a1'", "bool": "(i < j)", "any": "v"}
    simple |= {
        "numbers": "[x, j, y]",
        "tuple": "(i, s)",
        "dict": "{s: i}",
        "number": rng.choice("ix"),
    }
    return simple.get(kind) or VARIABLES[kind]


def fill(form, rng, depth):
    def part(found):
        kind = found[1]
        if kind == "block":
            return textwrap.indent(statements(rng, depth - 1, rng.randint(1, 2)), "    ")
        if kind in VARIABLES and rng.random() < 0.01:
            kind = rng.choice(["float", "any"]) if kind == "int" else "any"
        if kind in GRAMMAR and (depth <= 0 or rng.random() < 0.4):
            return leaf(kind, rng)
        is_alias = kind not in GRAMMAR or kind == "number"
        return f"({fill(rng.choice(FORMS[kind]), rng, depth - (not is_alias))})"

    return re.sub(r"<(\w+)>", part, form)


def statements(rng, depth, count):
    allowed = [form for form in STATEMENTS if depth > 0 or "<block>" not in form]
    return "\n".join(fill(rng.choice(allowed), rng, depth) for _ in range(count))


def lone_body(number, rng):
    operands = {kind: itertools.cycle(names) for kind, names in OPERANDS.items()}

    def part(found):
        return next(operands[found[1]]) if found[1] in operands else leaf(found[1], rng)

    return "return " + re.sub(r"<(\w+)>", part, LONE_FORMS[number % len(LONE_FORMS)])


def nested_body(step, rng):
    return statements(rng, 1, rng.choice([0, 0, 0, 1, 2])) + "\n" + fill(ENDINGS[step][0], rng, 2)


def source_of(step, body):
    verb = ENDINGS[step][1]
    lines = [
        f"def f({'total, ' * (step == 'fold')}record):",
        "    i, j, x, y, s, t, ns, ws, v = record",
    ]
    lines += ["    v = total"] * (step == "fold")
    lines += ["    try:", textwrap.indent(body, " " * 8), "    except Exception as error:"]
    return "\n".join([*lines, f"        {verb} type(error).__name__, str(error)[:200]", ""])


def interpreted(step, f, rdd):
    """Functions of a whole partition are never compiled."""

    def fold(records):
        total = 0
        for record in records:
            total = f(total, record)
        return [total]

    forms = {
        "map": lambda records: map(f, records),
        "filter": lambda records: filter(f, records),
        "flatMap": lambda records: (item for record in records for item in f(record)),
        "fold": fold,
    }
    return rdd.mapPartitions(forms[step])


def compiled(step, f, rdd, rng):
    """The function meets encoded records, objects or datums, and gives the first or the second."""
    rdd = rng.choice([rdd, rdd.mapPartitions(iter), rdd.map(lambda record: record[:])])
    if step == "fold":
        return rdd.keyBy(lambda _: 0).aggregateByKey(0, f, max).values()
    result = getattr(rdd, step)(f)
    return rng.choice([result, result.mapPartitions(iter)])


def shown(rdd):
    return re.sub(" at 0x[0-9a-f]+", "", ascii(rdd.collect()))


def differences(sc, cases, seed):
    """Needs a context that compiles from the first record. Each case is one call."""
    namespace = {"__name__": "__main__"}
    exec(PREAMBLE, namespace)
    warnings.simplefilter("ignore", SyntaxWarning)
    for number in range(seed, seed + cases // RECORDS_PER_FUNCTION):
        rng = random.Random(number)
        turn, is_nested = divmod(number, 2)
        step = rng.choice(["map"] * 3 + [*ENDINGS]) if is_nested else "map"
        source = source_of(step, nested_body(step, rng) if is_nested else lone_body(turn, rng))
        exec(source, namespace)
        records = [record_of(rng) for _ in range(RECORDS_PER_FUNCTION)]
        rdd, f = sc.parallelize(records, 1), namespace["f"]
        expected, found = map(shown, (interpreted(step, f, rdd), compiled(step, f, rdd, rng)))
        if expected != found:
            at = next((i for i, (a, b) in enumerate(zip(expected, found)) if a != b), 0)
            near = slice(max(at - 80, 0), at + 80)
            yield f"seed {number}:\n{source}expected {expected[near]}\nfound    {found[near]}"


def main(cases, seed="0"):
    conf = vonk.SparkConf().setMaster("local[1]").set("vonk.python.compileAfter", "0")
    count = 0
    with vonk.SparkContext(conf=conf) as context:
        # Now and then a text is multiplied by a large number. That must be a MemoryError.
        context.range(1).foreach(lambda _: resource.setrlimit(resource.RLIMIT_AS, (1 << 30,) * 2))
        for difference in differences(context, int(cases), int(seed)):
            print(difference, end="\n\n", flush=True)
            count += 1
    print(f"{count} differences in {cases} cases")
    return count > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
