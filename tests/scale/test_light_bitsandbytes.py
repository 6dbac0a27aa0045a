"""Importing bitsandbytes, as PEFT does in every LoRA run, must be silent, fetch nothing and load no compiler."""

import os
import subprocess
import sys

import pytest

FETCHER = "def get_kernel(*_, **__):\n    print('fetched')\n"
SCRIPT = """
import sys, workers.engine, torch, kernels
usual = torch.compile
import bitsandbytes
print("torch._inductor.compile_fx" in sys.modules, torch.compile is usual, sys.modules["kernels"] is kernels)
"""


@pytest.mark.slow
def test_the_import_does_nothing_costly_and_leaves_the_rest_as_it_was(tmp_path):
    (tmp_path / "kernels.py").write_text(FETCHER)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("False True True\n", "")
