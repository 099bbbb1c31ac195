import numpy as np

from tests.support.differences import difference
from tests.support.records import ALL_DTYPES, Sample, record

difference(
    "The `_list` ops",
    nd4j="Runs them only in a graph. Reading an element that was never written fails, and"
    " gathering or joining skips it.",
    ours="Also runs each alone, on an array whose first axis is the list. An element that was never"
    " written is zeros, as in TensorFlow.",
    ops="create_list clone_list size_list read_list write_list gather_list pick_list scatter_list"
    " split_list stack_list unstack_list delete_list",
)


def blank(length):
    return np.zeros((length, 0), bool)


def ints(*values):
    return np.array(values, np.int32)


def written(items, places, values):
    length = max([len(items), *(place + 1 for place in places)])
    elements = [] if items.shape[1:] == (0,) and items.dtype == bool else list(items)
    elements += [np.zeros_like(values[0])] * (length - len(elements))
    for place, value in zip(places, values, strict=True):
        elements[place] = value
    return np.stack(elements)


def lists(draw):
    return [Sample([draw(3, draw.n, 2)]), Sample([draw(4)])]


def not_a_list(draw):
    return [Sample([draw()], error="items: expected rank 1 or more")]


def list_record(name, reference, samples, bad=not_a_list):
    record(name, reference, samples, bad=bad, dtypes=ALL_DTYPES)


record(
    "create_list",
    lambda size: (blank(size), blank(size)),
    lambda draw: [Sample([np.array(draw.n)]), Sample([], [2, 1])],
    bad=lambda draw: [Sample([], [-1], error="size: expected 0 or more")],
    dtypes=("int32",),
)
list_record("clone_list", np.copy, lists)
list_record("size_list", lambda items: np.int32(len(items)), lists)
list_record(
    "stack_list",
    lambda items: np.concatenate([np.atleast_1d(each) for each in items]),
    lists,
    lambda draw: [Sample([blank(2)], error="nothing has been written")],
)
list_record(
    "read_list",
    lambda items, index: items[np.asarray(index).item()],
    lambda draw: [Sample([draw(3, draw.n), ints(2)]), Sample([draw(2)], [1])],
    lambda draw: [
        Sample([draw(3, 2), ints(3)], error="index: an index is out of range"),
        Sample([blank(2), ints(0)], error="nothing has been written"),
    ],
)
list_record(
    "write_list",
    lambda items, index, value: written(items, [index.item()], [value]),
    lambda draw: [
        Sample([draw(3, draw.n, 2), ints(1), draw(draw.n, 2)]),
        Sample([blank(3), ints(2), draw(2)]),
    ],
    lambda draw: [
        Sample([draw(3, 2), ints(3), draw(2)], error="past the end"),
        Sample([draw(3, 2), ints(-1), draw(2)], error="negative"),
        Sample([draw(3, 2), ints(0), draw(3)], error=r"value: expected elements of \w+\[2\]"),
    ],
)
list_record(
    "gather_list",
    lambda items, indices: items[indices],
    lambda draw: [Sample([draw(3, draw.n), ints(2, 0, 2)])],
    lambda draw: [Sample([draw(3, 2), ints(0, 3)], error="out of range")],
)
list_record(
    "pick_list",
    lambda items, indices: items[list(indices)],
    lambda draw: [Sample([draw(3, draw.n)], [2, 0]), Sample([draw(3, 2), ints(1, 1)])],
    lambda draw: [Sample([draw(3, 2)], [3], error="out of range")],
)
list_record(
    "scatter_list",
    written,
    lambda draw: [
        Sample([draw(4, draw.n, 2), ints(3, 0), draw(2, draw.n, 2)]),
        Sample([blank(3), ints(2, 0, 2), draw(3, 2)]),
    ],
    lambda draw: [
        Sample([blank(2), ints(0, 2), draw(2, 2)], error="past the end"),
        Sample([blank(2), ints(0, 1), draw(3, 2)], error="value: expected 2 rows"),
    ],
)
list_record(
    "split_list",
    lambda items, value, sizes: written(items, range(len(sizes)), np.split(value, len(sizes))),
    lambda draw: [
        Sample([draw(3, 2, draw.n), draw(4, draw.n), ints(2, 2)]),
        Sample([blank(0), draw(3), ints(1, 1, 1)]),
    ],
    lambda draw: [
        Sample([blank(2), draw(3), ints(2, 2)], error="cannot cut"),
        Sample([blank(2), draw(3), ints(1, 2)], error="only in a graph"),
    ],
)
list_record(
    "unstack_list",
    lambda value, axis: np.stack([value.take(i, axis) for i in range(value.shape[axis])]),
    lambda draw: [Sample([draw(draw.n, 2, 3)], [1]), Sample([blank(0), draw(2, 3)])],
    lambda draw: [Sample([draw(2)], [1], error="axis: 1 is out of range")],
)
list_record(
    "delete_list",
    lambda items, index: np.delete(items, index, 0),
    lambda draw: [Sample([draw(3, draw.n), ints(1)]), Sample([draw(3, 2)])],
    lambda draw: [Sample([draw(3, 2)], [3], error="index: 3 is out of range")],
)
