"""A listener that writes down what it is told."""

import numpy as np

import opfuse as of


class Ears(of.Listener):
    def __init__(self, ops=None, variables=(), log=None):
        self.ops, self.variables, self.log = ops, variables, [] if log is None else log
        self.arrays, self.ats = {}, []

    def heard(self, callback):
        return [entry[1] for entry in self.log if entry[0] == callback]

    def required_ops(self, graph):
        return self.ops

    def required_variables(self, graph):
        return self.variables

    def operation_start(self, graph, operation):
        self.log.append(("start", operation))

    def pre_op_execution(self, graph, at, op, context):
        self.log.append(("pre", op.name))
        self.ats.append(at)

    def op_execution(self, graph, at, batch, op, context, outputs):
        self.log.append(("op", op.name))

    def activation_available(self, graph, at, batch, op, name, array):
        self.log.append(("array", name))
        self.arrays.setdefault(name, []).append(np.asarray(array))

    def operation_end(self, graph, operation):
        self.log.append(("end", operation))
