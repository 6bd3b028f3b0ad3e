"""Right, or refused: where Sail's answer is not Spark's, a plan is amended before Sail sees it.

    functions       the list for functions, in the DataFrame API and in SQL text alike
    steps           the list for whole steps, such as `pivot` and `describe`
    arithmetic      the list for operators and `sum`
    amender         applying them to a plan
    calls           finding and rewriting calls, in plans and in text
    operators       finding operators in text
    in_python, regexes, common_type     what the repairs are made of

tests/dataframes/test_differences.py fails when a newer Sail makes an entry needless.
"""
