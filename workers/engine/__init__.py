"""The training process, and the only importer of torch, TRL and vLLM. Start it with `python -P -m workers.engine`."""

import logging

# PEFT imports bitsandbytes, which on some CPUs asks every run to install a kernel that none uses.
logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
