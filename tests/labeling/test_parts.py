import pytest

from jostle.core.errors import InputError
from jostle.labeling.job import label_stored
from jostle.labeling.loading import load_flow, load_propagator
from jostle.labeling.settings import LabelingSettings
from jostle.models.xmem.config import XMemConfig
from jostle.storage.records import LabelsRecord
from jostle.storage.zarr import groups
from jostle.vision.flow import optical_flow
from jostle.workflow.config import load_config
from jostle.workflow.loop import ray_runner
from jostle.workflow.supervisor.messages import Job
from tests.helpers import episode_of, render_boxes


def test_the_default_parts_ship_with_the_package():
    settings = LabelingSettings()
    propagator = load_propagator(settings)
    assert (propagator.network.config, propagator.memory) == (XMemConfig(), settings.memory)
    assert load_flow(settings) is optical_flow


def test_local_paths_become_absolute_and_names_stay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    local = LabelingSettings(xmem="mine", sam2="mine")
    assert (local.xmem, local.sam2) == (tmp_path / "mine", str(tmp_path / "mine"))
    named = LabelingSettings(xmem="published", sam2="someone/model")
    assert (named.xmem, named.sam2) == ("published", "someone/model")
    with pytest.raises(InputError, match=r"labeling\.xmem: .*publishd: no such file or folder$"):
        load_config(overrides=["labeling.xmem=publishd"])


@pytest.mark.parametrize("propagator", ["xmem", "sam2"])
def test_a_run_fails_before_ray_on_a_part_that_cannot_load(
    store, tmp_path, monkeypatch, propagator
):
    monkeypatch.setattr(ray_runner, "ray_session", lambda *_: pytest.fail("Ray would have started"))
    config = load_config(
        overrides=[f"labeling.propagator={propagator}", f"labeling.{propagator}={tmp_path}"]
    )
    with pytest.raises(InputError, match=r"config\.json"):
        ray_runner.run(Job(store.path, config), store, None)


def test_a_label_version_names_its_detector(store):
    name = store.add_episode(episode_of([render_boxes([((0.06,) * 3, 0.5, 0, 0)])[0]]))
    for version, (detector, model) in enumerate((("depth", "depth"), ("current", "starter")), 1):
        label_stored(store, [name], LabelingSettings(detector=detector))
        record = groups.read_record(store.path / "labels" / name / f"v{version}", LabelsRecord)
        assert (record.model, record.settings["detector"]) == (model, detector)
