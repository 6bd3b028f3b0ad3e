"""Right, or refused: where Sail's answer is not Spark's, a plan is amended before Sail sees it.

The lists, whose forms are in `entries`:

    functions/      functions, in the DataFrame API and in SQL text alike
    arithmetic      operators and `sum`
    steps/          whole steps, such as `pivot` and `describe`
    syntax          SQL that Sail reads otherwise

Differences that have a module each:

    draws           random numbers, which `generators` computes
    guards          conditions that protect an expression from some rows
    udfs            the values that UDFs see
    methods         the client's own
    shown           what `show` prints

How they are applied:

    amender, lists, asking, names                   to each step, by its types, keeping its names
    calls, message_calls, text_calls, operators     finding calls, in plans and in text
    templates, in_python, regexes, decimals,        what the repairs are made of
      common_type

tests/dataframes/test_differences.py fails when a newer Sail makes an entry needless.
"""
