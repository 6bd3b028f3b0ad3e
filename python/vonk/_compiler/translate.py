"""CPython's bytecode, of versions 3.10 to 3.14, as register code.

Only the paths that raise nothing are followed, because the interpreter redoes any record that
raises. An instruction that is not known here becomes a doubt, so a function that prints or raises
in a rare branch still compiles. A method named after an instruction translates it.
"""

from __future__ import annotations

import dis
import re
import sys
from collections.abc import Callable
from functools import lru_cache
from types import CodeType

from vonk._compiler.assembler import Label, Method, Name, Translation
from vonk._compiler.stack import Entry, Stack

VERSION = sys.version_info[:2]
HAS_REST, HAS_NAMED_REST, IS_GENERATOR, IS_ASYNCHRONOUS = 0x4, 0x8, 0x20, 0x380
MOST_ARGUMENTS = 32

_OPERATORS = {
    "+": "ADD", "-": "SUBTRACT", "*": "MULTIPLY", "/": "DIVIDE", "//": "FLOOR_DIVIDE",
    "%": "MODULO", "**": "POWER", "<<": "SHIFT_LEFT", ">>": "SHIFT_RIGHT",
    "&": "AND", "|": "OR", "^": "XOR", "+=": "ADD_IN_PLACE", "*=": "MULTIPLY_IN_PLACE",
    "<": "LESS", "<=": "LESS_EQUAL", "==": "EQUAL", "!=": "NOT_EQUAL",
}  # fmt: skip
_SYMBOLS_OF_3_10 = {name: symbol for symbol, name in _OPERATORS.items()}
_SYMBOLS_OF_3_10 |= {"TRUE_DIVIDE": "/", "LSHIFT": "<<", "RSHIFT": ">>"}
_NO_EFFECT = {"NOP", "RESUME", "PRECALL", "EXTENDED_ARG", "NOT_TAKEN", "COPY_FREE_VARS"}
_NO_EFFECT |= {"GEN_START", "SETUP_FINALLY", "POP_BLOCK"}
_BEGINS_HANDLER = {"SETUP_FINALLY", "PUSH_EXC_INFO"}
_RAISES = {"RAISE_VARARGS", "LOAD_ASSERTION_ERROR"}
_CONTAINER_METHODS = {*dir(list), *dir(dict), *dir(set)}
# Those of the built-in types that are known to leave their object as it was.
READING_METHODS = {
    *(name for cls in (str, bytes, float, frozenset, re.Pattern, re.Match) for name in vars(cls)),
    *("get", "keys", "values", "items", "__getitem__"),
}
_BRANCH = re.compile(r"POP_JUMP_(?:FORWARD_|BACKWARD_)?IF_(\w+)|JUMP_IF_(\w+)_OR_POP")
_REMARKS = {
    "BINARY|INPLACE|UNARY": "an operator",
    "COMPARE|IS_OP|CONTAINS": "a comparison",
    "STORE_GLOBAL|STORE_DEREF": "an assignment to an outer variable",
    "STORE_ATTR|STORE_SUBSCR|STORE_SLICE|DELETE": "a change to an object",
    "LOAD_FAST|LOAD_DEREF": "a variable",
    "BUILD_SET|SET_ADD|SET_UPDATE": "a set",
    "BUILD_.*MAP|MAP_ADD|DICT_": "a dict",
    "FOR_ITER|GET_ITER|JUMP_B|JUMP_A": "a loop",
    "POP_JUMP|JUMP_IF|TO_BOOL": "a condition",
    "UNPACK": "unpacking",
    "FORMAT|CONVERT|BUILD_STRING": "an f-string",
    "RAISE|LOAD_ASSERTION|LOAD_COMMON": "an exception",
}


@lru_cache
def _remark_on(opname: str) -> str:
    if opname == "BINARY_SUBSCR":
        return "an index"
    found = (remark for pattern, remark in _REMARKS.items() if re.match(pattern, opname))
    return next(found, "a statement")


class _Translator(Stack):
    def __init__(self, code: CodeType, outer: dict[str, Name]) -> None:
        """`outer` has the variables whose values the linker knows: captured ones, and `self`."""
        own = [*dict.fromkeys(code.co_varnames + code.co_cellvars)]
        self.variables = own + [*code.co_freevars]
        super().__init__(len(self.variables))
        self.code, self.outer, self.cells_at = code, outer, len(own)
        self.parameter_count = code.co_argcount + code.co_kwonlyargcount
        self.parameter_count += bool(code.co_flags & HAS_REST)
        self.imported: dict[int, Name] = {}  # Variables that only ever hold a module's member.
        self.must_start_unbound: set[int] = set()
        self.changed: set[Entry] = set()  # What it may change in place; None for anything at all.
        self.names: object = None  # Of the next call's named arguments.

        self.steps = [*dis.get_instructions(code)]
        self.index_at = {step.offset: index for index, step in enumerate(self.steps)}
        self.lines = {
            offset: line or code.co_firstlineno
            for start, end, line in code.co_lines()
            for offset in range(start, end, 2)
        }
        self.labels: dict[int, Label] = {}
        self.pending: list[tuple[int, list[Entry]]] = []
        self.index = 0
        self.goes_on = True

    def translate(self) -> Translation:
        if VERSION < (3, 11):
            for name in self.code.co_cellvars:
                self.make_cell(self.variables.index(name))
        self.follow(0)
        while self.pending:
            offset, self.entries = self.pending.pop()
            self.instructions.append(self.labels[offset])
            self.follow(self.index_at[offset])

        body, self.instructions = self.instructions, []
        for variable in sorted(self.must_start_unbound):
            self.emit("CLEAR", variable)
        self.instructions += body
        words, remarks = self.assemble(self.register_count)
        its_own = {*range(self.parameter_count, self.cells_at)} - self.borrowing
        has_handler = any(step.opname in _BEGINS_HANDLER for step in self.steps)
        return Translation(
            source=self.code,
            code=words,
            first_constant=self.register_count,
            constants=(*self.constants,),
            cells_at=self.cells_at,
            may_change_things=bool(self.changed - its_own),
            must_finish=has_handler and bool(self.code.co_flags & IS_GENERATOR),
            remarks=remarks,
        )

    def follow(self, index: int) -> None:
        """Translates until the path ends, or joins one that has been seen."""
        self.index, self.goes_on = index, True
        while True:
            step = self.steps[self.index]
            self.line = self.lines.get(step.offset, self.line)
            self.remark = _remark_on(step.opname)
            try:
                self.handler_of(step.opname)(step)
            except NotImplementedError:
                if step.opname not in _RAISES:
                    self.changed.add(None)
                self.end("DOUBT")
            if not self.goes_on:
                return
            self.index += 1
            following = self.steps[self.index]
            if following.is_jump_target:
                self.settle()
                if following.offset in self.labels:
                    return self.end("JUMP", self.labels[following.offset])
                self.instructions.append(self.labels.setdefault(following.offset, Label()))

    def handler_of(self, opname: str) -> Callable[[dis.Instruction], None]:
        opname = opname.replace("_BORROW", "")
        if opname in _NO_EFFECT:
            return lambda step: None
        if _BRANCH.fullmatch(opname):
            return self.branch
        if opname.startswith(("BINARY_", "INPLACE_")) and not hasattr(self, opname):
            return self.operator_of_3_10
        return getattr(self, opname, self.unknown)

    def unknown(self, step: dis.Instruction) -> None:
        raise NotImplementedError

    def next_step(self) -> dis.Instruction:
        later = self.steps[self.index + 1 :]
        return next(step for step in later if step.opname not in _NO_EFFECT)

    # Control

    def end(self, name: str, *operands: object) -> None:
        self.emit(name, *operands)
        self.goes_on = False

    def label_at(self, offset: int, entries: list[Entry]) -> Label:
        if offset not in self.labels:
            self.labels[offset] = Label()
            self.pending.append((offset, entries.copy()))
        return self.labels[offset]

    def jump(self, step: dis.Instruction) -> None:
        self.settle()
        self.end("JUMP", self.label_at(step.argval, self.entries))

    JUMP_FORWARD = JUMP_ABSOLUTE = JUMP_BACKWARD = JUMP_BACKWARD_NO_INTERRUPT = jump

    def branch(self, step: dis.Instruction) -> None:
        keeps = step.opname.endswith("OR_POP")
        if step.opname.endswith("NONE"):
            self.give("IS", self.pop(), self.literal(None))
        top = self.entries[-1]
        # A variable or a constant needs no move, since settling writes only temporaries.
        if not keeps and isinstance(top, int) and top < self.first_temporary:
            condition = self.pop()
            self.settle()
        else:
            self.settle()
            condition = self.pop()
        on_false = "FALSE" in step.opname or "NOT_NONE" in step.opname
        target = self.label_at(step.argval, self.entries + [condition] * keeps)
        self.emit("JUMP_IF_FALSE" if on_false else "JUMP_IF_TRUE", condition, target)

    def GET_ITER(self, step: dis.Instruction) -> None:
        self.give("ITERATE", self.pop())

    def FOR_ITER(self, step: dis.Instruction) -> None:
        self.settle()
        at_end = [*self.entries, None] if VERSION >= (3, 12) else self.entries[:-1]
        self.give("NEXT", self.entries[-1], self.label_at(step.argval, at_end))

    def END_FOR(self, step: dis.Instruction) -> None:
        self.take(2 if VERSION == (3, 12) else 1)

    def RETURN_VALUE(self, step: dis.Instruction) -> None:
        self.end("RETURN", self.pop())

    def RETURN_CONST(self, step: dis.Instruction) -> None:
        self.end("RETURN", self.literal(step.argval))

    def RETURN_GENERATOR(self, step: dis.Instruction) -> None:
        self.push(None)

    def YIELD_VALUE(self, step: dis.Instruction) -> None:
        self.emit("YIELD", self.pop())
        self.push(self.literal(None))

    # The stack

    def POP_TOP(self, step: dis.Instruction) -> None:
        if isinstance(entry := self.entries.pop(), Name):
            self.register_of(entry)

    POP_ITER = POP_TOP

    def PUSH_NULL(self, step: dis.Instruction) -> None:
        self.push(None)

    def COPY(self, step: dis.Instruction) -> None:
        self.push(self.entries[-step.argval])

    def SWAP(self, step: dis.Instruction) -> None:
        entries, depth = self.entries, step.argval
        entries[-1], entries[-depth] = entries[-depth], entries[-1]

    def DUP_TOP(self, step: dis.Instruction) -> None:
        self.push(*self.entries[-2 if step.opname == "DUP_TOP_TWO" else -1 :])

    DUP_TOP_TWO = DUP_TOP

    def ROT_N(self, step: dis.Instruction) -> None:
        depth = {"ROT_TWO": 2, "ROT_THREE": 3, "ROT_FOUR": 4}.get(step.opname, step.argval)
        *below, top = self.take(depth)
        self.push(top, *below)

    ROT_TWO = ROT_THREE = ROT_FOUR = ROT_N

    # Variables and names

    def variable_of(self, step: dis.Instruction) -> int:
        """Python 3.10 numbers cells apart from the other variables."""
        assert step.arg is not None
        if VERSION < (3, 11) and step.opcode in dis.hasfree:
            return self.variables.index(step.argval)
        return step.arg

    def may_be_unbound(self, variable: int) -> None:
        if self.parameter_count <= variable < self.cells_at:
            self.must_start_unbound.add(variable)

    def load(self, variable: int, checked: bool = VERSION < (3, 12)) -> None:
        name = self.variables[variable]
        is_cell = name in self.code.co_cellvars or variable >= self.cells_at
        if variable in self.imported:
            return self.push(self.imported[variable])
        if name in self.outer and not is_cell:
            return self.push(self.outer[name])
        if checked and variable >= self.parameter_count:
            self.may_be_unbound(variable)
            self.emit("CHECK", variable)
        self.push(variable)

    def assign(self, variable: int) -> None:
        if self.variables[variable] in self.outer or variable in self.imported:
            raise NotImplementedError
        value = self.entries[-1]
        if isinstance(value, Name) and value.scope == "module" and not self.labels:
            self.imported[variable] = value
        self.store(variable)

    def LOAD_FAST(self, step: dis.Instruction) -> None:
        self.load(self.variable_of(step))

    def LOAD_FAST_CHECK(self, step: dis.Instruction) -> None:
        self.load(self.variable_of(step), checked=True)

    def LOAD_FAST_AND_CLEAR(self, step: dis.Instruction) -> None:
        variable = self.variable_of(step)
        if step.argval in self.outer or variable in self.imported:
            raise NotImplementedError
        self.push(variable)
        self.set_aside(variable)
        self.emit("CLEAR", variable)

    def STORE_FAST(self, step: dis.Instruction) -> None:
        self.assign(self.variable_of(step))

    def two_variables(self, step: dis.Instruction) -> None:
        verbs = re.findall("LOAD|STORE", step.opname)
        for verb, variable in zip(verbs, divmod(self.variable_of(step), 16)):
            (self.load if verb == "LOAD" else self.assign)(variable)

    LOAD_FAST_LOAD_FAST = STORE_FAST_LOAD_FAST = STORE_FAST_STORE_FAST = two_variables

    def make_cell(self, variable: int) -> None:
        self.may_be_unbound(variable)
        self.emit("CELL", variable, variable)

    def MAKE_CELL(self, step: dis.Instruction) -> None:
        self.make_cell(self.variable_of(step))

    def LOAD_CLOSURE(self, step: dis.Instruction) -> None:
        self.push(self.variable_of(step))

    def LOAD_DEREF(self, step: dis.Instruction) -> None:
        if step.argval in self.outer:
            self.push(self.outer[step.argval])
        else:
            self.give("GET_CELL", self.variable_of(step))

    def STORE_DEREF(self, step: dis.Instruction) -> None:
        if step.argval in self.outer:
            raise NotImplementedError
        self.emit("SET_CELL", self.variable_of(step), self.pop())

    def LOAD_CONST(self, step: dis.Instruction) -> None:
        value = step.argval
        if not isinstance(value, CodeType):
            return self.push(self.literal(value))
        outer = {name: self.outer[name] for name in value.co_freevars if name in self.outer}
        inner = None if value.co_kwonlyargcount else _translate(value, outer)
        if inner is None or inner.must_finish:
            raise NotImplementedError
        self.push(self.constant(inner))

    LOAD_SMALL_INT = LOAD_CONST

    def LOAD_COMMON_CONSTANT(self, step: dis.Instruction) -> None:
        self.push(Name("builtin", (re.findall(r"\w+", step.argrepr)[-1],)))

    def LOAD_GLOBAL(self, step: dis.Instruction) -> None:
        name, has_null = Name("global", (step.argval,)), VERSION >= (3, 11) and (step.arg or 0) & 1
        self.push(
            *((name,) if not has_null else (name, None) if VERSION >= (3, 13) else (None, name))
        )

    def IMPORT_NAME(self, step: dis.Instruction) -> None:
        level, members = map(self.literal_of, self.take(2))
        if level or ("." in step.argval and not members):
            raise NotImplementedError
        self.push(Name("module", (step.argval,)))

    def IMPORT_FROM(self, step: dis.Instruction) -> None:
        self.push(self.entries[-1])
        self.load_attribute(step.argval, is_called=False)

    def load_attribute(self, name: str, is_called: bool) -> None:
        owner = self.entries.pop()
        is_method = not isinstance(owner, Name) and (is_called or name in _CONTAINER_METHODS)
        if is_method and name not in READING_METHODS:
            self.changed.add(owner)
        self.remark = f"the attribute {name}"
        if isinstance(owner, Name):
            self.push(Name(owner.scope, (*owner.path, name)), *[None] * is_called)
        elif is_called:
            self.push(Method(name), owner)
        elif isinstance(text := self.literal_of(owner), str) and hasattr(text, name):
            self.push(self.literal(getattr(text, name)))  # As in "{} {}".format(*pair).
        else:
            self.give("FIELD", self.register_of(owner), self.literal(name))

    def LOAD_ATTR(self, step: dis.Instruction) -> None:
        self.load_attribute(step.argval, VERSION >= (3, 12) and bool((step.arg or 0) & 1))

    def LOAD_METHOD(self, step: dis.Instruction) -> None:
        self.load_attribute(step.argval, is_called=True)

    # Operators

    def operate(self, symbol: str) -> None:
        left, right = self.pops(2)
        self.remark = f"the operator {symbol}"
        if symbol in (">", ">="):
            left, right, symbol = right, left, symbol.replace(">", "<")
        if symbol in ("+=", "*=", "|=", "&=", "-=", "^="):
            self.changed.add(left)
        name = _OPERATORS.get(symbol) or _OPERATORS.get(symbol.removesuffix("="))
        if name is None:
            raise NotImplementedError
        self.give(name, left, right)

    def BINARY_OP(self, step: dis.Instruction) -> None:
        self.BINARY_SUBSCR(step) if step.argrepr == "[]" else self.operate(step.argrepr)

    def operator_of_3_10(self, step: dis.Instruction) -> None:
        form, _, name = step.opname.partition("_")
        self.operate(_SYMBOLS_OF_3_10.get(name, "@") + "=" * (form == "INPLACE"))

    def COMPARE_OP(self, step: dis.Instruction) -> None:
        self.operate(step.argval)

    def IS_OP(self, step: dis.Instruction) -> None:
        self.give("IS" if step.opname == "IS_OP" else "IN", *self.pops(2))
        if step.arg:
            self.UNARY_NOT(step)

    CONTAINS_OP = IS_OP

    def UNARY_NOT(self, step: dis.Instruction) -> None:
        self.give("NOT", self.pop())

    def TO_BOOL(self, step: dis.Instruction) -> None:
        if not self.next_step().opname.endswith(("IF_TRUE", "IF_FALSE", "UNARY_NOT")):
            self.call_builtin("bool", 1)

    def UNARY_NEGATIVE(self, step: dis.Instruction) -> None:
        self.give("NEGATE", self.pop())

    def UNARY_INVERT(self, step: dis.Instruction) -> None:
        self.give("XOR", self.pop(), self.literal(-1))

    # Containers

    def BINARY_SUBSCR(self, step: dis.Instruction) -> None:
        self.remark = "an index"
        if isinstance(index := self.literal_of(self.entries[-1]), slice):
            bounds = map(self.literal, (index.start, index.stop, index.step))
            self.give("SLICE", self.pops(2)[0], *bounds)
        else:
            self.give("ITEM", *self.pops(2))

    def BINARY_SLICE(self, step: dis.Instruction) -> None:
        self.give("SLICE", *self.pops(3), self.literal(None))

    def BUILD_SLICE(self, step: dis.Instruction) -> None:
        following = self.steps[self.index + 1]
        if following.opname != "BINARY_SUBSCR" and following.argrepr != "[]":
            raise NotImplementedError
        self.give("SLICE", *self.pops(1 + step.argval), *[self.literal(None)] * (3 - step.argval))
        self.index += 1

    def STORE_SUBSCR(self, step: dis.Instruction) -> None:
        value, container, index = self.pops(3)
        self.changed.add(container)
        self.emit("SET_ITEM", container, index, value)

    def DELETE_SUBSCR(self, step: dis.Instruction) -> None:
        self.changed.add(self.entries[-2])
        self.call([Method("pop"), *self.take(2)])
        self.entries.pop()

    def build(self, name: str, registers: list[int]) -> None:
        self.give(name, len(registers), *registers)

    def BUILD_TUPLE(self, step: dis.Instruction) -> None:
        self.build("TUPLE", self.pops(step.argval))

    def BUILD_LIST(self, step: dis.Instruction) -> None:
        self.build("LIST", self.pops(step.argval))

    def BUILD_STRING(self, step: dis.Instruction) -> None:
        self.build("CONCATENATE", self.pops(step.argval))

    def BUILD_MAP(self, step: dis.Instruction) -> None:
        self.build("DICT", self.pops(2 * step.argval))

    def BUILD_CONST_KEY_MAP(self, step: dis.Instruction) -> None:
        keys = self.literal_of(self.entries.pop())
        assert isinstance(keys, tuple)
        pairs = zip(map(self.literal, keys), self.pops(step.argval))
        self.build("DICT", [register for pair in pairs for register in pair])

    def BUILD_SET(self, step: dis.Instruction) -> None:
        self.BUILD_TUPLE(step)
        self.call_builtin("set", 1)

    def LIST_APPEND(self, step: dis.Instruction) -> None:
        item = self.pop()
        self.emit("APPEND", self.entries[-step.argval], item)

    def LIST_EXTEND(self, step: dis.Instruction) -> None:
        items = self.pop()
        self.emit("ADD_IN_PLACE", self.entries[-step.argval], self.entries[-step.argval], items)

    def MAP_ADD(self, step: dis.Instruction) -> None:
        key, value = self.pops(2)
        self.emit("SET_ITEM", self.entries[-step.argval], key, value)

    def LIST_TO_TUPLE(self, step: dis.Instruction) -> None:
        self.call_builtin("tuple", 1)

    def CALL_INTRINSIC_1(self, step: dis.Instruction) -> None:
        self.handler_of(step.argrepr.removeprefix("INTRINSIC_"))(step)

    def unpack(self, number: int) -> None:
        source = self.pop()
        for _ in range(number):
            self.push(self.temporary())
        self.emit("UNPACK", source, number, *reversed(self.entries[len(self.entries) - number :]))

    def UNPACK_SEQUENCE(self, step: dis.Instruction) -> None:
        self.unpack(step.argval)

    def UNPACK_EX(self, step: dis.Instruction) -> None:
        after, before = divmod(step.argval, 256)
        self.give("GATHER_MIDDLE", self.pop(), before, after)
        self.unpack(before + 1 + after)

    # F-strings

    def format_value(self, conversion: int, has_specification: bool) -> None:
        if conversion:
            self.entries[-1 - has_specification] = value = self.register_of(
                self.entries[-1 - has_specification]
            )
            self.push(value)
            self.call_builtin(("str", "repr", "ascii")[conversion - 1], 1)
            self.entries[-2 - has_specification] = self.entries[-1]
            self.entries.pop()
        self.call_builtin("format", 1 + has_specification)

    def FORMAT_VALUE(self, step: dis.Instruction) -> None:
        self.format_value((step.arg or 0) & 3, bool((step.arg or 0) & 4))

    def FORMAT_SIMPLE(self, step: dis.Instruction) -> None:
        self.format_value(0, step.opname == "FORMAT_WITH_SPEC")

    FORMAT_WITH_SPEC = FORMAT_SIMPLE

    def CONVERT_VALUE(self, step: dis.Instruction) -> None:
        self.call_builtin(step.argval.__name__, 1)

    # Calls

    def call(self, entries: list[Entry]) -> None:
        """The function and its arguments, with any NULL among them."""
        function, *arguments = (entry for entry in entries if entry is not None)
        if len(arguments) > MOST_ARGUMENTS:
            raise NotImplementedError
        registers = [*map(self.register_of, arguments)]
        names, self.names = self.names, None
        if isinstance(function, int):
            self.remark = "a call"
            if function >= 0 and not self.is_closure(function):  # It may be any function at all.
                self.changed.add(None)
        else:
            self.remark = (
                f"{function.name if isinstance(function, Method) else '.'.join(function.path)}()"
            )
            function = self.constant(function)
        self.give("CALL", function, self.literal(names), len(registers), *registers)

    def call_builtin(self, name: str, number: int) -> None:
        self.call([Name("builtin", (name,)), *self.take(number)])

    def CALL(self, step: dis.Instruction) -> None:
        if step.opname.endswith("_KW"):
            self.names = self.literal_of(self.entries.pop())
        self.call(self.take(step.argval + (1 if "FUNCTION" in step.opname else 2)))

    CALL_KW = CALL_METHOD = CALL_FUNCTION = CALL_FUNCTION_KW = CALL

    def KW_NAMES(self, step: dis.Instruction) -> None:
        self.names = self.code.co_consts[step.arg or 0]

    def CALL_FUNCTION_EX(self, step: dis.Instruction) -> None:
        has_named = self.entries.pop() is not None if VERSION >= (3, 14) else step.arg
        if has_named:
            raise NotImplementedError
        entries = self.take(3 if VERSION >= (3, 11) else 2)
        self.give("CALL_WITH_ALL", *(self.register_of(e) for e in entries if e is not None))

    def amend_function(self, flag: int) -> None:
        """Gives the function on top what lies under it. Annotations have no effect."""
        part, function = self.pops(2)
        if flag in (1, 8):
            self.give("WITH_DEFAULTS" if flag == 1 else "WITH_CELLS", function, part)
        else:
            self.push(function)

    def MAKE_FUNCTION(self, step: dis.Instruction) -> None:
        if VERSION < (3, 11):
            self.entries.pop()  # Its name.
        for flag in (8, 4, 2, 1):
            if (step.arg or 0) & flag:
                self.amend_function(flag)

    def SET_FUNCTION_ATTRIBUTE(self, step: dis.Instruction) -> None:
        self.amend_function(step.arg or 0)


def _translate(code: CodeType, outer: dict[str, Name]) -> Translation | None:
    hides_a_capture = {*code.co_varnames, *code.co_cellvars} & {*code.co_freevars}
    if code.co_flags & (HAS_NAMED_REST | IS_ASYNCHRONOUS) or hides_a_capture:
        return None
    try:
        return _Translator(code, outer).translate()
    except OverflowError:
        return None


# By identity, since the equality of code objects ignores the file and takes long.
_translations: dict[tuple[int, bool], tuple[CodeType, Translation | None]] = {}


def translate(code: CodeType, is_method: bool) -> Translation | None:
    """None for a function that is asynchronous, takes `**named` or is enormous."""
    known = _translations.get((id(code), is_method))
    if known is None:
        outer = {name: Name("cell", (name,)) for name in code.co_freevars}
        if is_method and code.co_argcount:
            outer[code.co_varnames[0]] = Name("self", (code.co_varnames[0],))
        if len(_translations) >= 1024:
            _translations.clear()
        known = _translations[id(code), is_method] = code, _translate(code, outer)
    return known[1]
