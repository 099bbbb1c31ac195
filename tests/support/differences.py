"""Where opfuse deliberately differs from real ND4J. docs/differences.md is made from this data."""

from typing import NamedTuple


class Difference(NamedTuple):
    subject: str
    nd4j: str
    ours: str
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    families: tuple[str, ...]

    def covers(self, op, dtype, family=None):
        in_family = family in self.families if self.families else True
        return op in self.ops and in_family and (not self.dtypes or dtype in self.dtypes)


DIFFERENCES: list[Difference] = []


def difference(subject, *, nd4j, ours, ops="", dtypes=(), families=""):
    """Record a difference. Give it to a sample as `nd4j_differs`, or say here which calls show it.

    Args:
        subject: What it concerns, in Markdown.
        nd4j, ours: What each does, a sentence or two with the reason.
        ops: The ops for which no call can be compared, within `dtypes` and `families` if given.
        families: The legacy families whose forms of `ops` differ; "declarable" is the op itself.
    """
    scope = tuple(ops.split()), tuple(dtypes), tuple(families.split())
    DIFFERENCES.append(Difference(subject, nd4j, ours, *scope))
    return DIFFERENCES[-1]
