import pytest

from tests.workflow.runs import Runs


@pytest.fixture
def runs(tmp_path):
    yield (runs := Runs(tmp_path))
    runs.end()
