import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_module_and_the_weights(tmp_path):
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT]
    subprocess.run(command, check=True, capture_output=True)
    shipped = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    needed = {
        path.relative_to(ROOT).as_posix()
        for suffix in ("py", "json", "safetensors", "html", "css", "js")
        for path in ROOT.glob(f"jostle/**/*.{suffix}")
    }
    assert "jostle/models/weights/xmem/model.safetensors" in needed
    assert needed <= shipped
