"""The folder of other people's data, which sits beside the checkout and may be absent."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="../shared, with upstream's catalog, cases and models, is absent"
)
