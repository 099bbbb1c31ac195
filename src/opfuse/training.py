"""The parts of a `TrainingConfig`: updaters, regularisation and schedules."""

from opfuse.graph.training.config import TrainingConfig
from opfuse.graph.training.progress import LossCurve
from opfuse.graph.training.regularization import L1, L2, WeightDecay
from opfuse.graph.training.schedules import (
    Cycle,
    Exponential,
    Fixed,
    Inverse,
    Piecewise,
    Poly,
    Ramp,
    Sigmoid,
    Step,
)
from opfuse.graph.training.updaters import (
    AdaBelief,
    AdaDelta,
    AdaGrad,
    Adam,
    AdaMax,
    AMSGrad,
    Nadam,
    Nesterovs,
    NoOp,
    RmsProp,
    Sgd,
)

__all__ = [
    "L1",
    "L2",
    "AMSGrad",
    "AdaBelief",
    "AdaDelta",
    "AdaGrad",
    "AdaMax",
    "Adam",
    "Cycle",
    "Exponential",
    "Fixed",
    "Inverse",
    "LossCurve",
    "Nadam",
    "Nesterovs",
    "NoOp",
    "Piecewise",
    "Poly",
    "Ramp",
    "RmsProp",
    "Sgd",
    "Sigmoid",
    "Step",
    "TrainingConfig",
    "WeightDecay",
]
