import subprocess
import sys
from pathlib import Path


def test_results_are_inferred_and_wrong_arguments_are_rejected():
    usage = Path(__file__).with_name("typed_usage.py")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", usage]
    checked = subprocess.run(command, capture_output=True, text=True, cwd=usage.parents[2])
    assert checked.returncode == 0, checked.stdout + checked.stderr
