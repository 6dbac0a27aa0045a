"""Steps a second on the sample task with a judge that takes 1 s a call, under each setting of `overlap` in turn.

The reward is the sample's, plus a rubric of one criterion, so a step asks one question about each distinct reply of its
32. The judge keeps its default concurrency and its cache is off. The first and last steps are left out of each figure:
under "step", the first samples two batches and the last samples none. Nothing else should be running.
"""

import argparse
import json
import re
import statistics
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from benchmarks.workload import train_with_gradeloop, write_run_file
from workers import timing
from workers.events import StepDone
from workers.folder import RunFolder

TARGET = 1.5
SECONDS_A_CALL = 1.0
_RUBRIC_TERM = """
[[terms]]
kind = "rubric"
criteria = ["Answers in a few words, with no preamble"]
judge = {{ url = "{url}", model = "slow-judge", cache = false }}
"""


class SlowJudge(ThreadingHTTPServer):
    """Speaks OpenAI's chat completions, and finds the criterion met by a reply of few words."""

    request_queue_size = 128

    def __init__(self, port: int = 0, seconds_a_call: float = SECONDS_A_CALL, most_words: int = 5) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.seconds_a_call, self._most_words = seconds_a_call, most_words
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls = self.most_at_once = self._at_once = 0
        self._lock = threading.Lock()

    def verdict_on(self, question: str) -> dict[str, Any]:
        with self._lock:
            self.calls += 1
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        time.sleep(self.seconds_a_call)
        with self._lock:
            self._at_once -= 1
        _, reply = re.findall(r"(?s)<(reply-\w+)>\n(.*?)\n</\1>", question)[0]
        return {"explanation": "By its length.", "criteria_met": len(reply.split()) <= self._most_words}


class _Handler(BaseHTTPRequestHandler):
    server: SlowJudge

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        verdict = self.server.verdict_on("\n".join(message["content"] for message in messages))
        body = json.dumps({"choices": [{"message": {"role": "assistant", "content": json.dumps(verdict)}}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def measure(overlap: str, settings: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, SlowJudge() as judge:
        run_file = write_run_file(Path(folder), evaluate=False, overlap=overlap, **settings)
        with run_file.with_name("reward.toml").open("a") as reward:
            reward.write(_RUBRIC_TERM.format(url=judge.url))
        threading.Thread(target=judge.serve_forever, daemon=True).start()
        try:
            result = train_with_gradeloop(run_file)
        finally:
            judge.shutdown()
        journal = RunFolder(Path(result["checkpoint"]).parents[1]).events(1)
        steps = [event for _, event in journal.read() if isinstance(event, StepDone)]
    if any(step.metrics["unscored_share"] for step in steps):
        raise SystemExit(f"Some rollouts went unscored under “{overlap}”, so its time means nothing.")
    timed = steps[1:-1]
    return {
        "overlap": overlap,
        "seconds_a_step": statistics.fmean(step.seconds for step in timed),
        **{name: statistics.fmean(step.metrics[name] for step in timed) for name in timing.PARTS},
        "seconds_for_all_steps": sum(step.seconds for step in steps),
        "calls_by_step": [int(step.metrics["judge_calls"]) for step in steps],
        "calls_received": judge.calls,
        "most_calls_at_once": judge.most_at_once,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=7)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", help="in place of the sample's")
    settings = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    if settings["steps"] < 3:
        parser.error("--steps must be 3 or more, since the first and last are not timed.")
    seconds = {}
    for overlap in ("none", "scoring", "step"):
        figures = measure(overlap, settings)
        seconds[overlap] = figures["seconds_a_step"]
        print(json.dumps(figures), flush=True)
    times_faster = {overlap: seconds["none"] / seconds[overlap] for overlap in ("scoring", "step")}
    print(json.dumps({"times_faster": times_faster, "target": TARGET}))
    return int(times_faster["step"] < TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
