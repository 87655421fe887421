from jostle.workflow.config import load_config
from jostle.workflow.doctor import examine


def simulator_finding(tmp_path):
    findings = examine(load_config(None), tmp_path, hours=0.1)
    return next(each for each in findings if each.check == "simulator")


def test_the_install_has_a_pybullet_with_numpy(tmp_path):
    assert simulator_finding(tmp_path).ok


def test_a_pybullet_without_numpy_is_named_with_its_cure(tmp_path, monkeypatch):
    monkeypatch.setattr("pybullet.isNumpyEnabled", lambda: 0)
    finding = simulator_finding(tmp_path)
    assert not finding.ok and "--no-build-isolation pybullet" in finding.text
