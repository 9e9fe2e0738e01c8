"""Builds the hopfeed binary and its licences into the wheel, for the platform that GOOS and GOARCH name."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The binary is static, so one Linux wheel serves glibc and musl alike.
PLATFORMS = {
    ("linux", "amd64"): "manylinux2014_x86_64.musllinux_1_1_x86_64",
    ("linux", "arm64"): "manylinux2014_aarch64.musllinux_1_1_aarch64",
    ("darwin", "amd64"): "macosx_12_0_x86_64",
    ("darwin", "arm64"): "macosx_12_0_arm64",
    ("windows", "amd64"): "win_amd64",
    ("windows", "arm64"): "win_arm64",
}


class BinaryHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        repository = Path(self.root).parent
        if version == "editable":
            return
        if not shutil.which("go") or not (repository / "go.mod").exists():
            self.app.display_warning("Without Go and the whole repository, the wheel gets no hopfeed binary.")
            return
        system, machine = subprocess.check_output(["go", "env", "GOOS", "GOARCH"], cwd=repository, text=True).split()
        subprocess.run(
            ["go", "run", "./tools/release", f"{system}/{machine}", self.folder.name, "./cmd/hopfeed"],
            cwd=repository,
            env={**os.environ, "GOOS": "", "GOARCH": ""},  # the builder itself runs here
            check=True,
        )
        licences = f"{self.metadata.name}-{self.metadata.version}.dist-info/licenses"
        for file in sorted(Path(self.folder.name).iterdir()):
            if file.stem == "hopfeed":
                build_data["shared_scripts"][str(file)] = file.name
            else:
                build_data["force_include"][str(file)] = f"{licences}/{file.name}"
        build_data["pure_python"] = False
        if platform := PLATFORMS.get((system, machine)):
            build_data["tag"] = f"py3-none-{platform}"
        else:
            build_data["infer_tag"] = True

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
