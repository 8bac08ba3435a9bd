import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
EMULATOR = HERE.parents[1] / "runtime/emu"


def test_the_device_path_against_a_stand_in_runtime(tmp_path):
    """A process loads its driver only once, so the cases get one of their own."""
    toolkit = shutil.copytree(HERE / "device", tmp_path / "toolkit")
    shutil.copy(EMULATOR / "stand_in/emu_device.h", toolkit)
    shutil.copy(EMULATOR / "abi.h", toolkit / "emu_abi.h")
    build = "c++ -x c++ -std=c++17 -w -shared -fPIC -Wl,-soname,libcuda.so.1 driver.cu -o libcuda.so.1"
    subprocess.run(build.split(), cwd=toolkit, check=True)
    environment = os.environ | {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(toolkit), os.environ.get("LD_LIBRARY_PATH")])),
        "SDFUSE_NVCC": str(toolkit / "nvcc"),
        "SDFUSE_CACHE": str(tmp_path / "cache"),
    }
    subprocess.run([sys.executable, "-m", "pytest", "--quiet", "cases.py"], cwd=toolkit, env=environment, check=True)
