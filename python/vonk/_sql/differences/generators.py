"""The random numbers that Spark draws from a seed. Each generator yields one partition's."""

from __future__ import annotations

import functools
import itertools
import math
import string
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

Block: TypeAlias = np.ndarray
_U32, _U64 = 2**32 - 1, 2**64 - 1
_STRETCH, _STRETCHES = 64, 1024
_LETTERS = np.array([*string.digits, *string.ascii_lowercase, *string.ascii_uppercase])


def _murmur3(number: int, seed: int) -> int:
    """Of its eight bytes, most significant first."""

    def rotated(value: int, by: int) -> int:
        return (value << by | (value & _U32) >> 32 - by) & _U32

    for word in np.frombuffer(number.to_bytes(8, "big"), "<u4").tolist():
        seed ^= rotated(word * 0xCC9E2D51, 15) * 0x1B873593 & _U32
        seed = rotated(seed, 13) * 5 + 0xE6546B64 & _U32
    seed ^= 8
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
        seed = (seed ^ seed >> shift) * factor & _U32
    return seed


def _next_states(states: Block) -> Block:
    states = states ^ states << np.uint64(21)
    states ^= states >> np.uint64(35)
    return states ^ states << np.uint64(4)


def _leap(images: Block, states: Block) -> Block:
    """Steps are linear in a state's bits, so `images` of the 64 bits can stand for any number."""
    result = np.zeros_like(states)
    for bit, image in enumerate(images):
        result ^= (states >> np.uint64(bit) & np.uint64(1)) * image
    return result


def _xorshift(seed: int) -> Iterator[Block]:
    """Many stretches of the sequence are computed side by side."""
    low = _murmur3(seed & _U64, 0x3C074A61)
    starts = np.array([_murmur3(seed & _U64, low) << 32 | low], np.uint64)
    images = np.uint64(1) << np.arange(64, dtype=np.uint64)
    for _ in range(_STRETCH):
        images = _next_states(images)
    while len(starts) < _STRETCHES:
        starts, images = np.append(starts, _leap(images, starts)), _leap(images, images)
    while True:
        steps = [starts]
        for _ in range(_STRETCH):
            steps.append(_next_states(steps[-1]))
        yield np.stack(steps[1:], axis=1).ravel()
        starts = _leap(images, starts)


def rand(seed: int, partition: int) -> Iterator[Block]:
    for states in _xorshift(seed + partition):
        yield ((states[::2] & 2**26 - 1) * 2**27 + (states[1::2] & 2**27 - 1)) / 2**53


def randn(seed: int, partition: int) -> Iterator[Block]:
    """By the polar method."""
    for uniform in rand(seed, partition):
        points = 2 * uniform.reshape(-1, 2) - 1
        squares = (points * points).sum(axis=1, keepdims=True)
        inside = ((squares < 1) & (squares > 0)).ravel()
        yield (points[inside] * np.sqrt(-2 * np.log(squares[inside]) / squares[inside])).ravel()


def randstr(seed: int, partition: int, length: int) -> Iterator[Block]:
    numbers = (
        np.abs(np.fmod(states.astype(np.int32), 62)) for states in _xorshift(seed + partition)
    )
    letters = itertools.chain.from_iterable(_LETTERS[each].tolist() for each in numbers)
    while True:
        yield np.array(["".join(itertools.islice(letters, length)) for _ in range(1024)])


def uuids(seed: int, partition: int) -> Iterator[Block]:
    twister = np.random.RandomState(divmod(seed + partition & _U64, 2**32))
    while True:
        words = twister.randint(0, 2**32, (1024, 4), np.uint32).astype(">u4")
        yield np.array([str(uuid.UUID(bytes=row.tobytes(), version=4)) for row in words])


def _java_longs(seed: int) -> Iterator[int]:
    """Those of java.util.Random."""
    state, halves = seed ^ 0x5DEECE66D, []
    while True:
        state = (state * 0x5DEECE66D + 11) % 2**48
        halves.append((state >> 16) - (state >> 47 << 32))
        if len(halves) == 2:
            yield (halves.pop(0) << 32) + halves.pop()


def _well19937c(seed: int) -> Iterator[int]:
    pool = [*divmod(seed & _U64, 2**32)]
    for at in range(2, 624):
        signed = pool[at - 2] - (pool[at - 2] >> 31 << 32)
        pool.append(1812433253 * (signed ^ signed >> 30) + at & _U32)
    for at in itertools.cycle((0, *range(623, 0, -1))):
        first, second, third = (pool[(at + ahead) % 624] for ahead in (70, 179, 449))
        z0 = pool[at - 1] & 0x80000000 ^ pool[at - 2] & 0x7FFFFFFF
        z1 = (pool[at] ^ pool[at] << 25 ^ first ^ first >> 27) & _U32
        z2 = second >> 9 ^ third ^ third >> 1
        z3 = pool[at] = z1 ^ z2
        z4 = pool[at - 1] = (z0 ^ z1 ^ z1 << 9 ^ z2 ^ z2 << 21 ^ z3 ^ z3 >> 21) & _U32
        pool[at - 2] &= 0x80000000
        z4 ^= z4 << 7 & 0xE46E1700
        yield z4 ^ z4 << 15 & 0x9B868000


def poisson(seed: int, partition: int, mean: str) -> Iterator[Block]:
    """For a mean below 40."""
    words = _well19937c(next(itertools.islice(_java_longs(seed), partition, None)))
    uniform = ((high >> 6 << 26 | low >> 6) / 2**52 for high, low in zip(words, words))
    limit = math.exp(-float(mean))

    def draw() -> int:
        count, product = 0, next(uniform)
        while product >= limit:
            count, product = count + 1, product * next(uniform)
        return count

    while True:
        yield np.array([draw() for _ in range(256)], np.int32)


class _Cursor:
    """It keeps the draws from the first row that was last asked for."""

    def __init__(self, start: Callable[[], Iterator[Block]]) -> None:
        self._start, self._lock = start, threading.Lock()
        self._rewind()

    def _rewind(self) -> None:
        self._blocks = self._start()
        self._first, self._kept = 0, next(self._blocks)

    def take(self, rows: Block) -> Block:
        least, most = rows.min(), rows.max()
        with self._lock:
            if least < self._first:
                self._rewind()
            while self._first + len(self._kept) <= most:
                passed = min(least - self._first, len(self._kept))
                self._first += passed
                self._kept = np.append(self._kept[passed:], next(self._blocks))
            taken: Block = self._kept[rows - self._first]
            return taken


@functools.lru_cache(64)
def _cursor(generator: Callable[..., Iterator[Block]], *arguments: object) -> _Cursor:
    return _Cursor(functools.partial(generator, *arguments))


def drawn(
    generator: Callable[..., Iterator[Block]], places: Block, seed: int, *rest: object
) -> Block:
    """For the rows that monotonically_increasing_id has given these numbers."""
    runs = np.split(places, np.flatnonzero(np.diff(places >> 33)) + 1)
    cursors = (_cursor(generator, seed, int(run[0] >> 33), *rest) for run in runs)
    return np.concatenate([cursor.take(run & 2**33 - 1) for cursor, run in zip(cursors, runs)])
