"""Installs the package as a user does, outside the checkout, and runs the README's example."""

import os
import shutil
import sys

import pytest
from support import EXAMPLES, ROOT, run


def built_wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT / "python")
    (wheel,) = folder.glob("*.whl")
    assert not wheel.name.endswith("-any.whl")
    return wheel


def source_distribution(folder):
    run(sys.executable, "-m", "build", "--sdist", "--outdir", folder, ROOT / "python")
    (archive,) = folder.glob("*.tar.gz")
    return archive


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    return f"git+{ROOT.as_uri()}#subdirectory=python"


@pytest.mark.parametrize("source", [built_wheel, source_distribution, git_url])
def test_a_new_environment_runs_the_example(source, tmp_path):
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("HOPFEED_", "PYTHONPATH"))}
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", programs.parent, env=clean)
    run(programs / "pip", "install", "--quiet", source(tmp_path), env=clean)
    example = shutil.copy(EXAMPLES / "quickstart.py", tmp_path)
    lines = run(programs / "python", example, cwd=tmp_path, env={"PATH": ""}).splitlines()
    assert len(lines) == 4 and all(line.startswith("1024 (") for line in lines)
    assert '"nodes": 10000' in run(programs / "hopfeed", "info", "--json", "demo", cwd=tmp_path)
    installed = run(programs / "pip", "freeze", env=clean).splitlines()
    assert sorted(line.replace("=", " ").split()[0] for line in installed) == ["hopfeed", "msgpack", "numpy"]
