#!/usr/bin/env python3
"""Tunes a config from a cold cache, and holds the run against its forecast.

usage: bench/whole_run.py TENSILE CONFIG TARGET [OUT]

Prints the wall time, the forecast made before the run and after its first tenth, the forecast and real memory of the
matrices, and the tuner's own peak memory. OUT keeps the run and its events. Linux only.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

MB = 1e6


def peak_bytes(process: int) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return max((int(line.split()[1]) * 1024 for line in status.splitlines() if line.startswith("VmHWM")), default=0)


def workers(process: int) -> list[int]:
    children = [int(child) for path in Path(f"/proc/{process}/task").glob("*/children") for child in path.read_text().split()]
    return [child for child in children if b"worker" in Path(f"/proc/{child}/cmdline").read_bytes()]


def watch_host(run: subprocess.Popen[str], peaks: dict[str, int]) -> None:
    while run.poll() is None:
        try:
            peaks["tuner"] = max(peaks["tuner"], peak_bytes(run.pid))
            peaks["worker"] = max([peaks["worker"], *map(peak_bytes, workers(run.pid))])
        except OSError:
            pass  # A process ended between two looks.
        time.sleep(0.2)


def main(tensile: str, config: str, target: str, out: str | None = None) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TENSILE_CACHE_DIR"] = f"{scratch}/cache"
        check = subprocess.run([tensile, "check", config, "--target", target, "--json"], stdout=subprocess.PIPE, text=True)
        forecast = json.loads(check.stdout)["forecast"]
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "-lms", "50"]
        sampler = subprocess.Popen(query, stdout=subprocess.PIPE, text=True) if target == "cuda" else None

        start, peaks = time.monotonic(), {"tuner": 0, "worker": 0}
        command = [tensile, "tune", config, "-o", out or f"{scratch}/out", "--target", target, "--json"]
        run = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        threading.Thread(target=watch_host, args=(run, peaks), daemon=True).start()
        events: list[dict[str, Any]] = [json.loads(line) | {"at": time.monotonic() - start} for line in run.stdout or []]
        status, seconds = run.wait(), time.monotonic() - start

    if out:
        Path(out, "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    for event in events:
        if event["event"] in ("started", "stage", "diagnostic", "failure", "finished"):
            print(f"{event['at']:7.1f} s", *(value for key, value in event.items() if key not in ("at", "config")))
    validated = sum(event["event"] == "winner" and event["validated"] for event in events)
    print(f"exit code {status}; {validated} validated winners; {seconds:.1f} s, forecast {forecast['seconds']:.1f} s")
    progress = [event for event in events if event["event"] == "progress" and event["seconds_left"] is not None]
    for share in (0.1, 0.25, 0.5, 0.75):
        event = next((event for event in progress if event["at"] >= share * seconds), progress[-1])
        print(f"after {share:.0%} of the run, the total was put at {event['at'] + event['seconds_left']:.1f} s")
    print(f"peak memory: tuner {peaks['tuner'] / MB:.0f} MB, worker {peaks['worker'] / MB:.0f} MB")
    print(f"forecast for the matrices: {forecast['device_bytes'] / MB:.0f} MB")
    if sampler:
        sampler.terminate()
        used = sorted({int(line) * 2**20 / MB for line in sampler.communicate()[0].split()})
        print("GPU memory in use, MB:", *(f"{level:.0f}" for level in used[:6]), "…", f"{used[-1]:.0f}")
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 3 else __doc__)
