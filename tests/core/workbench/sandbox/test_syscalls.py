import shutil
import subprocess
from pathlib import Path

import pytest

from devfarm.core.workbench.sandbox.supervisor.syscalls import NUMBERS, ON_X86_64_AND_AARCH64

pytestmark = pytest.mark.skipif(
    not (shutil.which("cpp") and Path("/usr/include/asm-generic/unistd.h").exists()),
    reason="the kernel's headers are not installed",
)


def numbers_in(header):
    names = "\n".join(f"__NR_{name}" for name in NUMBERS)
    words = subprocess.check_output(["cpp", "-P", "-include", header], input=names, text=True)
    return [int(word) if word.isdigit() else None for word in words.split()]


def test_this_machines_numbers_match_the_kernels_headers():
    assert list(NUMBERS.values()) == numbers_in("asm/unistd.h")


def test_the_aarch64_numbers_match_the_kernels_generic_table():
    ours = [number for _, number in ON_X86_64_AND_AARCH64.values()]
    assert ours == numbers_in("asm-generic/unistd.h")
