"""CPython's value stack, as the registers that would hold its values.

Loading a variable or a constant only notes its register, so most of the stack's traffic costs
nothing. Where paths meet, each entry is in the temporary that belongs to its depth.
"""

from __future__ import annotations

from itertools import count
from typing import TypeAlias

from vonk._compiler.assembler import Assembler, Instruction, Label, Literal, Method, Name

# None is the NULL that CPython pushes beside a function.
Entry: TypeAlias = int | Name | Method | None
_MAKERS = ("LIST", "DICT", "SLICE", "ADD", "SUBTRACT", "MULTIPLY", "DIVIDE")


class Stack(Assembler):
    def __init__(self, variable_count: int) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self.first_temporary = self.register_count = variable_count
        self.line = 0
        self.remark = ""  # What the instructions that come next do, in the user's terms.
        self.borrowing: set[int] = set()  # Variables that may hold what the function did not make.
        self._givers: dict[int, Instruction] = {}  # The latest for each temporary.

    def emit(self, name: str, *operands: object) -> Instruction:
        instruction = Instruction(name, [*operands], self.line, self.remark)  # type: ignore[list-item]
        self.instructions.append(instruction)
        return instruction

    def literal(self, value: object) -> int:
        return self.constant(Literal(value))

    def literal_of(self, entry: Entry) -> object:
        """The value of an entry that is a literal, and otherwise None."""
        constant = self.constants[~entry] if isinstance(entry, int) and entry < 0 else None
        return constant.value if isinstance(constant, Literal) else None

    def temporary(self, *also_busy: int) -> int:
        busy = {*self.entries, *also_busy}
        register = next(free for free in count(self.first_temporary) if free not in busy)
        self.register_count = max(self.register_count, register + 1)
        return register

    def register_of(self, entry: Entry) -> int:
        """A name is checked here, since the linker may not have found it."""
        if isinstance(entry, int):
            return entry
        if not isinstance(entry, Name):
            raise NotImplementedError
        remark, self.remark = self.remark, ".".join(entry.path)
        self.emit("CHECK", self.constant(entry))
        self.remark = remark
        return self.constant(entry)

    def push(self, *entries: Entry) -> None:
        self.entries += entries

    def take(self, number: int) -> list[Entry]:
        """Removes the top entries, and gives them deepest first."""
        taken = self.entries[len(self.entries) - number :]
        del self.entries[len(self.entries) - number :]
        return taken

    def pop(self) -> int:
        return self.register_of(self.entries.pop())

    def pops(self, number: int) -> list[int]:
        return [*map(self.register_of, self.take(number))]

    def give(self, name: str, *operands: object) -> None:
        """Emits an instruction that gives a value, and pushes that."""
        result = self.temporary()
        self._givers[result] = self.emit(name, result, *operands)
        self.push(result)

    def is_closure(self, register: int) -> bool:
        """Whether it is a temporary that was last given a nested function."""
        return register in self._givers and self._givers[register].name.startswith("WITH_")

    def set_aside(self, variable: int) -> None:
        """Before a variable changes, entries that stand for it get a copy."""
        if variable in self.entries:
            copy = self.temporary()
            self.emit("MOVE", copy, variable)
            self.entries = [copy if entry == variable else entry for entry in self.entries]

    def maker_of(self, temporary: int, variable: int) -> Instruction | None:
        """The instruction that gave the value, if it could as well have written the variable."""
        for instruction in reversed(self.instructions[-8:]):
            if isinstance(instruction, Label) or not instruction.operands:
                break
            if instruction is self._givers.get(temporary) and instruction.operands[0] == temporary:
                return None if temporary in self.entries else instruction
            if any(
                isinstance(word, Label) or word in (temporary, variable)
                for word in instruction.operands
            ):
                break
        return None

    def store(self, variable: int) -> None:
        self.entries[-1] = self.register_of(self.entries[-1])
        self.set_aside(variable)
        value = self.pop()
        if maker := self.maker_of(value, variable):
            maker.operands[0] = variable
            is_own = maker.name in _MAKERS or (
                "IN_PLACE" in maker.name and maker.operands[1] == variable
            )
        else:
            self.emit("MOVE", variable, value)
            is_own = self.literal_of(value) is not None
        if not is_own:
            self.borrowing.add(variable)

    def settle(self) -> None:
        """Moves each value to the temporary of its depth, as if all at once."""
        moves = {}
        for depth, entry in enumerate(self.entries):
            home = self.first_temporary + depth
            if isinstance(entry, (int, Name)) and entry != home:
                moves[home] = self.register_of(entry)
                self.entries[depth] = home
                self.register_count = max(self.register_count, home + 1)
        while moves:
            home = next((free for free in moves if free not in moves.values()), next(iter(moves)))
            if home in moves.values():  # They form a cycle.
                spare = self.temporary(*moves.values())
                self.emit("MOVE", spare, home)
                moves = {to: spare if source == home else source for to, source in moves.items()}
            self.emit("MOVE", home, moves.pop(home))
