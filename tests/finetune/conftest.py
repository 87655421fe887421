import pytest

from jostle.finetune.gate import checks


@pytest.fixture(scope="module", autouse=True)
def few_check_scenes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checks, "_SCENES", 3)
        yield
