"""The functions for which Sail 0.7.2 does not give what Spark 4.1.2 gives, by topic.

Entries without `typed` are applied first, so what they write is looked at again by the others.
"""

from vonk._sql.differences.functions import aggregates, conversions, nested, numbers, strings, times

DIFFERENCES = [
    difference
    for topic in (conversions, numbers, strings, times, nested, aggregates)
    for difference in topic.DIFFERENCES
]
