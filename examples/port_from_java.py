"""A page of ND4J Java, line by line: standardise columns, clip outliers, and score the rows."""

import numpy as np

import opfuse as of

# INDArray x = Nd4j.create(new float[][] {...});
x = of.array([[1, 200, 3], [2, 100, np.nan], [3, 300, 9], [90, 400, 6]], "float32")

# BooleanIndexing.replaceWhere(x, 0, Conditions.isNan());
x[np.isnan(x)] = 0

# x.subiRowVector(x.mean(0)).diviRowVector(x.std(0));
x -= x.mean(0)
x /= x.std(0, ddof=1)  # ND4J corrects for bias by default, and NumPy does not

# INDArray first = x.getColumn(0);
# Nd4j.exec(new ClipByValue(first, -1, 1));
first = x[:, 0]
of.execute("clipbyvalue", [first], targs=[-1, 1], in_place=True)

# INDArray scores = Transforms.sigmoid(x.mmul(weights), false);
scores = x @ of.array([0.5, -1, 2], "float32")
of.ops.sigmoid(scores, out=scores)

# Nd4j.getExecutioner().exec(new MatchCondition(scores, Conditions.greaterThan(0.5))).getInt(0);
accepted = of.conditions.count(scores, of.conditions.greater_than(0.5))

print(f"scores {scores}, of which {accepted} are accepted")
assert x[3, 0] == 1, "the view wrote through to x"
