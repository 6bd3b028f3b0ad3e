"""Register code in the making, and the finished translation of one code object.

Registers hold a function's variables, then its temporaries, then its constants. Until the number
of temporaries is known, constant `i` goes by the number `~i`.
"""

from __future__ import annotations

from array import array
from types import CodeType
from typing import NamedTuple

from vonk import _core

INSTRUCTIONS = {name: number for number, name in enumerate(_core.compiler_vocabulary()[0].split())}
_MOST_REGISTERS = 4096


class Name(NamedTuple):
    """Something from outside the function, such as `math.pi`. The linker looks it up."""

    scope: str  # "global", "cell", "self", "module" or "builtin".
    path: tuple[str, ...]


class Method(NamedTuple):
    name: str


class Literal(NamedTuple):
    value: object


class Label:
    at = 0


class Translation(NamedTuple):
    source: CodeType
    code: bytes
    first_constant: int
    constants: tuple[Name | Method | Literal | Translation, ...]
    cells_at: int
    may_change_things: bool  # When the interpreter runs it.
    must_finish: bool  # A generator with a handler, which would run if it were dropped halfway.
    remarks: dict[int, tuple[int, str]]  # By place in the code: the line, and what it does there.

    def explain(self, at: int) -> str | None:
        if at not in self.remarks or self.source.co_filename.endswith("_compiler/prelude.py"):
            return None
        line, what = self.remarks[at]
        return f"{what} in line {line} needs the interpreter"


class Instruction(NamedTuple):
    name: str
    operands: list[int | Label]
    line: int
    remark: str


class Assembler:
    def __init__(self) -> None:
        self.instructions: list[Instruction | Label] = []
        self.constants: list[Name | Method | Literal | Translation] = []
        self._numbers: dict[object, int] = {}

    def constant(self, value: Name | Method | Literal | Translation) -> int:
        """Literals go by identity, since 0, 0.0, -0.0 and False are all equal."""
        key = value if isinstance(value, (Name, Method)) else id(value[0])
        if key not in self._numbers:
            self._numbers[key] = ~len(self.constants)
            self.constants.append(value)
        return self._numbers[key]

    def assemble(self, first_constant: int) -> tuple[bytes, dict[int, tuple[int, str]]]:
        """Raises OverflowError for a function that is too large for 16-bit words."""
        if first_constant + len(self.constants) > _MOST_REGISTERS:
            raise OverflowError
        words: list[int | Label] = []
        remarks = {}
        for instruction in self.instructions:
            if isinstance(instruction, Label):
                instruction.at = len(words)
                continue
            remarks[len(words)] = instruction.line, instruction.remark
            words += [INSTRUCTIONS[instruction.name], *instruction.operands]
        numbers = [
            word.at if isinstance(word, Label) else word if word >= 0 else first_constant + ~word
            for word in words
        ]
        return array("H", numbers).tobytes(), remarks
