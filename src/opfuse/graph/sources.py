"""Leading from a node that failed to the line that built it."""

from collections.abc import Iterator
from contextlib import contextmanager

from opfuse.graph.model import Model
from opfuse.runtime import sites


def note_source(error: Exception, model: Model) -> None:
    """An error names its node, but a built node's name is often one that the user never chose."""
    location = getattr(error, "location", None)
    if source := next((node.source for node in model.nodes if node.name == location), None):
        text = sites.source_text(source)
        error.add_note(f"The node {location!r} was built at {source}" + f": {text}" * bool(text))


@contextmanager
def noting_sources(model: Model) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        note_source(error, model)
        raise
