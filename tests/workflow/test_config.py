from pathlib import Path

import pytest

from jostle.core.errors import InputError
from jostle.workflow.config import Config, load_config
from tests.robot.sweeps import LAB


def from_text(tmp_path, text, *overrides, encoding="utf-8"):
    (tmp_path / "lab.yaml").write_text(text, encoding=encoding, newline="")
    return load_config(tmp_path / "lab.yaml", overrides)


@pytest.mark.parametrize("file", sorted(Path(__file__).parents[2].glob("configs/*.yaml")))
def test_shipped_configs_load_and_use_the_ordinary_gate(file):
    config = load_config(file, LAB[1] if file == LAB[0] else ())
    assert config != Config()
    assert config.finetune.gate == Config().finetune.gate


def test_a_saved_config_loads_as_itself(tmp_path):
    config = load_config(
        None, ["collector.robot.workspace.low=[0.3, -0.2, 0]", f"collector.sim.objects={tmp_path}"]
    )
    assert config.collector.robot.workspace.high == Config().collector.robot.workspace.high
    assert from_text(tmp_path, config.as_yaml()) == config


def test_yaml_as_people_write_it(tmp_path):
    text = "run:\r\nfinetune:\r\n  learning_rate: 1e-4\r\n  minutes: 3\r\n"
    text += "collector:\r\n  seed: 010\r\n"
    config = from_text(tmp_path, text, "finetune.minutes=4", encoding="utf-8-sig")
    assert (config.finetune.learning_rate, config.finetune.minutes) == (1e-4, 4)
    assert config.collector.seed == 10
    assert from_text(tmp_path, "") == Config()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("colector: {}", "unknown key colector"),
        ("run: 3", "run must hold keys"),
        ("run:\n  labelers: 1\nrun:\n  labelers: 2", "line 3.*twice"),
        ("run:\n\tlabelers: 1", "line 2"),
        ("collector: {robot: {contact_speed: 2}}", "contact_speed"),
        ("collector: {robot: {force_limit: .nan}}", "force_limit"),
        ("collector: {sim: {objects: no/such/place}}", "no such file or folder"),
        ("run: !!python/object/apply:os.getcwd []", "constructor"),
        ("run: " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_settings_name_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"lab.yaml.*{cause}"):
        from_text(tmp_path, text)


def lab(*changes):
    return load_config(LAB[0], [*LAB[1], *changes])


def test_a_real_cell_is_slow_and_confined_by_default():
    real, simulated = lab().collector, Config().collector
    assert real.robot.free_speed <= 0.15 < simulated.robot.free_speed
    assert real.robot.contact_speed <= 0.03 and real.robot.force_limit <= 20
    assert real.robot.confined and real.reset.by == "robot"
    assert real.cell_name == "franka-127.0.0.1"


def test_the_shipped_config_says_what_is_left_to_fill_in():
    with pytest.raises(
        InputError, match=r"model, robot\.table_height, robot\.workspace, robot\.keep_out"
    ):
        load_config(LAB[0])
    with pytest.raises(InputError, match=r"no default for robot\.model.*robot\.park"):
        load_config(None, ["collector.arm={type: franka, address: 127.0.0.1}"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("collector.arm.address=null", r"arm\.address"),
        ("collector.arm.adress=127.0.0.1", r"arm\.adress: unknown key"),
        ("collector.arm.type=kuka", "one of those installed: franka"),
        ("collector.camera=null", "both an arm and a camera"),
        ("collector.robot.model=fr4", "one of those installed: fr3, panda"),
        ("collector.robot.table_height=.nan", "finite"),
        ("collector.robot.table_height=-0.05", "must reach from table_height"),
        ("collector.robot.park=[0.1, -0.3, 0.4]", "park must lie"),
        ("collector.robot.keep_out=[{low: [0, -1, 0], high: [1, 0, 1]}]", "park lies in a box"),
        ("collector.robot.confined=false", "keeps robot.confined"),
        ("collector.reset.by=respawn", "reset.by at robot"),
        ("collector.robot.free_speed=2", "free_speed"),
        ("run.cells=2", "one real cell"),
    ],
)
def test_an_unsafe_or_mistaken_real_cell_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        lab(change)
