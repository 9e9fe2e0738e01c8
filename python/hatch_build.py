"""Builds the hopfeed binary and its licences into the wheel, for the platform that GOOS and GOARCH name.

The source distribution gets the Go sources instead, in its folder `go`.
"""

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
GO_FILES = ("go.mod", "go.sum", "LICENSE")
GO_FOLDERS = (
    "blocks",
    "client",
    "cmd",
    "future",
    "graph",
    "internal",
    "loader",
    "sampler",
    "server",
    "source",
    "table",
)
BUILDER = "tools/release"


def go_sources(repository: Path) -> list[Path]:
    found = [path for folder in (*GO_FOLDERS, BUILDER) for path in sorted((repository / folder).rglob("*"))]
    kept = [path for path in found if "testdata" not in path.relative_to(repository).parts and path.is_file()]
    return [repository / name for name in GO_FILES] + [path for path in kept if not path.name.endswith("_test.go")]


class BinaryHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        bundled = Path(self.root, "go")
        repository = bundled if bundled.is_dir() else Path(self.root).parent
        if self.target_name == "sdist":
            for path in go_sources(repository) if repository != bundled else []:
                build_data["force_include"][str(path)] = f"go/{path.relative_to(repository).as_posix()}"
            return
        if version == "editable":
            return
        if not shutil.which("go") or not (repository / "go.mod").exists():
            self.app.display_warning("Without Go and the whole repository, the wheel gets no hopfeed binary.")
            return
        alone = {**os.environ, "GOWORK": "off"}  # the source distribution has only some modules of go.work
        target = subprocess.check_output(["go", "env", "GOOS", "GOARCH"], cwd=repository, env=alone, text=True)
        system, machine = target.split()
        builder = [path for path in go_sources(repository) if path.parent == repository / BUILDER]
        subprocess.run(
            ["go", "run", *builder, f"{system}/{machine}", self.folder.name, "./cmd/hopfeed"],
            cwd=repository,
            env={**alone, "GOOS": "", "GOARCH": ""},  # the builder itself runs here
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
