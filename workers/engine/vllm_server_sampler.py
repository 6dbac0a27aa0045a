"""Samples from the run's own vLLM server. TRL's client speaks to it and sends it weights."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

import torch
from requests.adapters import HTTPAdapter
from trl.generation.vllm_generation import VLLMGeneration

from workers.engine.failures import first_line
from workers.engine.policy import Sample
from workers.engine.vllm_sampler import Finished, VllmSampler, sample_from
from workers.engine.vllm_server import Server
from workers.failure import RunFailure, diverged
from workers.types import Request


class ServerSampler(VllmSampler):
    """Only rank 0 has the server, and its `sample` waits for no other rank. The others only `sync`."""

    is_shared = True

    def __init__(self, generation: VLLMGeneration, weights_version: Callable[[], int], server: Server | None) -> None:
        super().__init__(generation, weights_version)
        self._server = server
        if server:
            # TRL's own would retry a dead server for a minute, and repeat a sync that nobody is sending any more.
            generation.vllm_client.session.mount("http://", HTTPAdapter(pool_maxsize=server.capacity))

    def _send_weights(self) -> None:
        if self._server is None:
            self._generation.sync_weights()
            return
        device = self._generation.accelerator.device

        def send() -> None:
            if device.type == "cuda" and device.index is not None:  # Each thread has its own current device.
                torch.cuda.set_device(device)
            self._generation.sync_weights()

        self._server.process.while_alive(send)

    def _as_they_finish(self, requests: Sequence[Request], temperature: float) -> Finished:
        assert self._server, "Only rank 0 samples from a server."
        threads = ThreadPoolExecutor(self._server.capacity)
        try:
            places = {threads.submit(self._ask, each, temperature): place for place, each in enumerate(requests)}
            for answer in as_completed(places):
                if error := answer.exception():
                    raise _failure(error, self._server) from error
                yield places[answer], answer.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _ask(self, request: Request, temperature: float) -> Sample:
        """One call for each, since a call has one seed. The server batches them, and caches the prompts they share."""
        settings = self._settings(request, temperature)
        prompts, client = [list(request.token_ids)], self._generation.vllm_client
        reply = client.generate(prompts, logprobs=request.top_k, generation_kwargs=settings)
        places = zip(reply["logprob_token_ids"][0], reply["logprobs"][0], strict=True)
        told = [dict(zip(*place, strict=True)) for place in places]
        return sample_from(reply["completion_ids"][0], told, request.top_k)


def _failure(error: BaseException, server: Server) -> RunFailure:
    if isinstance(error, RunFailure):
        return error
    if "not JSON compliant" in str(error):  # How the server says that a log-probability was NaN.
        return diverged("The model's output")
    return server.process.death() or RunFailure(
        f"The vLLM server could not sample. {first_line(error)}",
        "The log has its output. Resume to try again from the last checkpoint.",
    )
