"""This module builds Python environments with fake frameworks, laid out like their wheels."""

import sys
import venv


class Python:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder, self.path = folder, folder / "bin/python"
        self.packages = folder / "lib/python{}.{}/site-packages".format(*sys.version_info)

    def write(self, name, text=""):
        (self.packages / name).parent.mkdir(parents=True, exist_ok=True)
        (self.packages / name).write_text(text)
        return self

    def add(self, package, *distributions):
        for name in distributions:
            self.write(f"{name}.dist-info/METADATA")
        return self.write(f"{package}/__init__.py")

    def add_torch(self, version, *, cuda=None, hip=None, targets=(), gpus=1):
        self.add("torch", f"torch-{version}")
        self.write(
            "torch/version.py",
            f"from typing import Optional\n__version__ = {version!r}\n"
            f"cuda: Optional[str] = {cuda!r}\nhip: Optional[str] = {hip!r}\n",
        )
        self.write(
            "torch/cuda.py",
            f"is_available = device_count = lambda: {gpus}\nget_arch_list = lambda: {targets!r}",
        )
        return self.write("torch/__init__.py", "from . import cuda, version")
