import subprocess
import sys

PROGRAM = """
import gc, weakref
from workers.starting import loading_modules

class Cycle:
    pass

def dropped():
    made = Cycle()
    made.itself = made
    return weakref.ref(made)

try:
    with loading_modules():
        import wave, no_such_module
except ImportError:
    pass
with loading_modules():
    later = dropped()
gc.collect()
print(gc.isenabled(), gc.get_freeze_count() > 0, later())
"""


def test_collection_goes_on_after_loading_even_if_that_fails():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "True True None\n"
