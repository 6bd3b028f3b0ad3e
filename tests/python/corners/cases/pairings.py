"""What the pairs of a join or a product share. Recorded from Spark as corners.py describes."""


def meet(pair):
    """Changes both sides, and says how often each has been met."""
    for side in pair:
        if side is not None:
            side.append(0)
    return [None if side is None else len(side) for side in pair]


def lists(sc, *keys):
    return sc.parallelize(keys, 1).map(lambda key: (key, []))


def case_the_pairs_of_a_join_share_their_values(sc, tmp):
    left, right = lists(sc, 1, 1, 2, 3, 3, 4), lists(sc, 1, 1, 1, 2, 2, 3, 5, 5)
    joins = [left.join, left.leftOuterJoin, left.rightOuterJoin, left.fullOuterJoin]
    return [sorted(join(right, 1).mapValues(meet).collect(), key=repr) for join in joins]


def case_a_list_inside_a_tuple_is_shared_too(sc, tmp):
    left = lists(sc, 1).mapValues(lambda value: ("a", (value,)))
    return left.join(lists(sc, 1, 1, 1), 1).map(lambda pair: meet(pair[1][0][1])).collect()


def case_the_pairs_of_a_product_share_their_values(sc, tmp):
    left, right = sc.parallelize([[], [0]], 1), sc.parallelize([[], [0], [0, 0]], 1)
    return left.cartesian(right).map(meet).collect()
