import os

import pytest

from benchmarks import engines


@pytest.fixture
def engine():
    """An engine by name. One that is absent skips the test, and in CI fails it."""

    def find(name):
        if reason := engines.absent(name):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
        return engines.ENGINES[name]

    return find
