"""The entries of a training config that only Java needs."""

from typing import Any

from opfuse.graph.model import Kind, Model


def complete_config(model: Model) -> dict[str, Any]:
    """The model's config. Unless it says otherwise, each placeholder is a feature of a DataSet."""
    config = dict(model.training_config or {})
    if config.get("dataSetFeatureMapping") is None:
        labels = config.get("dataSetLabelMapping") or []
        features = [name for name in model.names(Kind.PLACEHOLDER) if name not in labels]
        config |= {"dataSetFeatureMapping": features, "dataSetLabelMapping": labels}
    return {"initialLossDataType": "FLOAT", **config}
