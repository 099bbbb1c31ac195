import json

import pytest

from opfuse import TrainingConfig, training

SCHEDULES = [
    (training.Fixed(0.5), [0.5] * 5),
    (training.Exponential(1, 0.5), [1, 0.5, 0.25, 0.125, 0.0625]),
    (training.Inverse(1, 1, 2), [1, 1 / 4, 1 / 9, 1 / 16, 1 / 25]),
    (training.Step(1, 0.1, 2), [1, 1, 0.1, 0.1, 0.01]),
    (training.Sigmoid(1, 1000, 2), [0, 0, 0.5, 1, 1]),
    (training.Poly(1, -1, 4), [1, 4 / 5, 4 / 6, 4 / 7, 0]),
    (training.Piecewise({3: 0.1, 0: 1}), [1, 1, 1, 0.1, 0.1]),
    (training.Cycle(1, 3, 4, 2, 0.5), [1, 3, 1, 0.5, 1]),
    (training.Ramp(training.Fixed(3), 3), [1, 2, 3, 3, 3]),
    (training.Exponential(1, 0.5, by="epoch"), [0.25] * 5),
]


@pytest.mark.parametrize(("schedule", "values"), SCHEDULES, ids=lambda x: type(x).__name__)
def test_a_schedule_has_its_values_and_survives_json(schedule, values):
    assert [schedule(iteration, 2) for iteration in range(5)] == pytest.approx(values)
    penalties = training.L2(0.5), training.WeightDecay(training.Step(1, 0.5, 3), False)
    config = TrainingConfig(
        training.Nesterovs(schedule, schedule), penalties, features="x", epoch=3
    )
    assert TrainingConfig.from_json(json.dumps(config.to_json())) == config


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: training.Adam(-1), "Adam: learning_rate: expected a finite number of at least 0"),
        (lambda: training.Sgd(float("nan")), "finite"),
        (lambda: training.Adam(beta1=1.5), "beta1: expected a number from 0 to 1"),
        (lambda: training.Adam(epsilon=training.Fixed(1)), "epsilon"),
        (lambda: training.Step(1, 0.5, 0), "step: expected a positive"),
        (lambda: training.Poly(1, 2, 2.5), "max_iter: expected an integer"),
        (lambda: training.Piecewise({1: 0.1}), "a value for 0"),
        (lambda: training.Exponential(1, 0.5, by="step"), "'iteration' or 'epoch'"),
        (lambda: TrainingConfig("adam"), "updater: expected an updater"),
        (lambda: TrainingConfig(training.Sgd(), 0.1), "regularization"),
        (lambda: TrainingConfig.from_json({"updater": {"@class": "a.Lion"}}), "no updater 'Lion'"),
    ],
)
def test_a_bad_setting_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
