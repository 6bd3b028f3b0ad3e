"""Seeded random regular expressions, to hold the compiled functions that use them to Python's `re`.

PYTHONPATH=tests python -m support.random_patterns PATTERNS [SEED]
"""

import random
import re
import sys
import warnings

import vonk

CHARACTERS = r"a a b b c A k s 1 é É \n \  . . \w \W \d \D \s \S [ab] [^a] [a-c1] [^\W\d] [\s,] 日"
ANCHORS = r"^ $ \A \Z \b \b \B"
REPEATS = "* + + ? ? *? +? ?? {2} {1,2} {0} {2,}? {,2}"
FLAGS = [0] * 6 + [re.I, re.M, re.S, re.A, re.A | re.I, re.M | re.S, re.U]
MOST_REPEATED_GROUPS = 2  # With more, Python may backtrack for hours.
ALPHABETS = ["ab", "abc ", "aAb1 \n", "abc1 ,\néÉ٣²_\xa0\x1c\u2003\u212aſK\0’", "ab日😀"]


def pattern_of(rng, depth):
    def part():
        choice = rng.random()
        if choice < 0.1:
            return rng.choice(ANCHORS.split())
        if choice < 0.6 or not depth:
            atom = rng.choice(re.split(r"(?<!\\) ", CHARACTERS))
        else:
            name = f"(?P<{rng.choice('xyz')}>"
            opening = rng.choice(
                [*"((((", "(?:", "(?:", name, "(?=", "(?!", "(?<=", "(?<!", "(?i:"]
            )
            atom = f"{opening}{pattern_of(rng, depth - 1)})"
        return atom + (rng.choice(REPEATS.split()) if rng.random() < 0.4 else "")

    def sequence():
        return "".join(part() for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 4])))

    return "|".join(sequence() for _ in range(rng.choice([1, 1, 1, 2, 3])))


def user_of(pattern):
    name = next(iter(pattern.groupindex), 0)

    def seen(match):
        return match and (match[0], match.groups(), match.group(name, 0))

    def use(text):
        found = pattern.search(text)
        return (
            (seen(found), found and found.span()),
            (seen(pattern.match(text)), seen(pattern.fullmatch(text))),
            (pattern.findall(text), pattern.split(text), pattern.sub("<>", text)),
        )

    return use


def differences(sc, patterns, seed):
    """Needs a context that compiles from the first record."""
    for number in range(seed, seed + patterns):
        rng = random.Random(number)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                pattern = re.compile(pattern_of(rng, 2), rng.choice(FLAGS))
        except (re.error, Warning):
            continue
        if len(re.findall(r"\)[*+{]", pattern.pattern)) > MOST_REPEATED_GROUPS:
            continue
        texts = ["".join(rng.choices(rng.choice(ALPHABETS), k=size % 9)) for size in range(40)]
        use = user_of(pattern)
        for text, found in zip(texts, sc.parallelize(texts, 1).map(use).collect()):
            if found != use(text):
                yield f"seed {number}: {pattern!r} on {text!r}:\n{found}, not\n{use(text)}"
                break


def main(patterns, seed="0"):
    conf = vonk.SparkConf().setMaster("local[1]").set("vonk.python.compileAfter", "0")
    with vonk.SparkContext(conf=conf) as context:
        found = [*differences(context, int(patterns), int(seed))]
    print(*found, f"{len(found)} differences in {patterns} patterns", sep="\n\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
