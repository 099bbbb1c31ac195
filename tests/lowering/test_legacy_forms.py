"""Every legacy form, in each shape of its family's convention, against its op's reference."""

import pytest

from tests.support.legacy_calls import PLACES, legacy_calls, record_of
from tests.support.tolerances import assert_close


@pytest.mark.parametrize("place", PLACES, ids=lambda place: f"{place.family}.{place.name}")
def test_legacy_form(place):
    for call in legacy_calls(place):
        assert_close(call.execute(), call.expected(), record_of(place).tolerance)
