"""The training process, and the only importer of torch, TRL and vLLM. Start it with `python -P -m workers.engine`."""

from workers.engine.light_bitsandbytes import lighten_bitsandbytes

lighten_bitsandbytes()
