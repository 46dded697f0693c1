"""Loads examples/service.py on loopback, then checks that the gallery counted every request.

python -m benchmarks.gallery_service [--gallery URL]

A URL must name an empty database, with BIOFUSE_KEY set. The people are simulated.
"""

import argparse
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from itertools import count
from pathlib import Path

import httpx
import numpy as np

from biofuse import Signal, Verifier
from biofuse.ecg.simulation import simulate_ecg

CLIENTS, WORKERS = 8, 4
#: Everyone also tries this name, with a recording that can only fail, so that all workers count on one row.
TARGET = CLIENTS
#: No delay, so that every failure must show in the count.
SETTINGS = "[lockout]\ndelay_after = 1_000_000\ndisable_after = 1_000_000\n"


def recording(person: int, capture: int) -> Signal:
    return simulate_ecg(np.random.default_rng(person), np.random.default_rng([person, capture, 1]), 10)


def post(client: httpx.Client, path: str, subject: int, person: int, capture: int) -> httpx.Response:
    np.save(file := BytesIO(), recording(person, capture).samples)
    # A new connection now and then reaches another worker.
    headers = {"Connection": "close"} if capture % 5 == 0 else {}
    return client.post(path, data={"subject": str(subject)}, files={"ecg": file.getvalue()}, headers=headers)


def client_of(address: str, token: str) -> httpx.Client:
    return httpx.Client(
        base_url=address, headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False
    )


def load(address: str, token: str, person: int, seconds: float) -> list[tuple[int, str, float]]:
    answers, deadline = [], time.monotonic() + seconds
    with client_of(address, token) as client:
        for capture in count(1):
            for subject, whose in [(person, (person, capture)), (TARGET, (TARGET, 0))]:
                response = post(client, "/verify/enter", subject, *whose)
                outcome = "error"
                if response.is_success:
                    outcome = "accept" if response.json()["accepted"] else "refusal"
                answers.append((subject, outcome, response.elapsed.total_seconds()))
            if time.monotonic() > deadline:
                break
    return answers


def serve_and_load(gallery: str, folder: Path, seconds: float) -> list[tuple[int, str, float]]:
    with Verifier(gallery) as verifier:  # so that the workers warm up the ECG alone
        verifier.enroll(str(TARGET), ecg=recording(TARGET, 0))
    (folder / "settings.toml").write_text(SETTINGS)
    tokens = {name: secrets.token_hex() for name in ["admin", *map(str, range(CLIENTS))]}
    settings = {
        "BIOFUSE_GALLERY": gallery,
        "SERVICE_TOKENS": json.dumps(tokens),
        "SERVICE_CONFIG": f"{folder}/settings.toml",
    }
    with socket.create_server(("127.0.0.1", 0)) as listening:
        address = f"http://127.0.0.1:{listening.getsockname()[1]}"
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            "service:app",
            "--log-level=warning",
            "--timeout-worker-healthcheck=120",
            f"--workers={WORKERS}",
        ]
        command += [f"--app-dir={Path(__file__).parents[1] / 'examples'}", f"--fd={listening.fileno()}"]
        with subprocess.Popen(command, env=os.environ | settings, pass_fds=[listening.fileno()]) as server:
            try:
                with client_of(address, tokens["admin"]) as client:
                    for person in range(CLIENTS):
                        post(client, "/enroll", person, person, 0).raise_for_status()
                with ThreadPoolExecutor(CLIENTS) as pool:
                    lists = pool.map(
                        lambda person: load(address, tokens[str(person)], person, seconds), range(CLIENTS)
                    )
                    return [answer for answers in lists for answer in answers]
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gallery")
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        gallery = options.gallery or f"{folder}/people.db"
        answers = serve_and_load(gallery, Path(folder), options.seconds)
        with Verifier(gallery) as verifier:
            logged = Counter(
                (subject, "accept" if event.outcome == "accept" else "refusal")
                for subject in range(CLIENTS + 1)
                for event in verifier.gallery.audit(str(subject))
                if event.action == "attempt"
            )
            failures, healthy = verifier.status(str(TARGET)).failures, bool(verifier.gallery.check())
    sent = sum(subject == TARGET for subject, _, _ in answers)
    agrees = logged == Counter((subject, outcome) for subject, outcome, _ in answers)
    median, slow = (
        np.quantile([seconds for _, outcome, seconds in answers if outcome == "accept"], [0.5, 0.99]) * 1000
    )
    print(f"{len(answers)} requests: {dict(Counter(outcome for _, outcome, _ in answers))}")
    print(f"An accept takes a median of {median:.0f} ms, and {slow:.0f} ms at the 99th percentile")
    print(f"Failures sent to one person: {sent}; counted: {failures}")
    print(f"The audit log agrees with the answers: {agrees}. The gallery is sound: {healthy}.")
    sys.exit(not (agrees and healthy and sent == failures))


if __name__ == "__main__":
    main()
