"""Times `run` with 1 request at once and with 16, against a stand-in server that takes a fixed time for a reply."""

import argparse
import json
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

QUESTIONS = 320
REPLY_SECONDS = 0.3
REQUIRED_SPEEDUP = 12
TOP = [{"token": letter, "logprob": -1.0 - place} for place, letter in enumerate("ABCD")]
REPLY = {"choices": [{"message": {"content": "A"}, "logprobs": {"content": [{"top_logprobs": TOP}]}}]}


class Server(ThreadingHTTPServer):
    request_queue_size = 64


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        time.sleep(REPLY_SECONDS)
        body = json.dumps(REPLY).encode()
        self.send_response_only(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def seconds_to_run(binary: str, url: str, concurrency: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "spec.toml")
        spec.write_text(
            f"name = 'served'\ndata.exam = {{ type = 'generated', train = 0, dev = 0, test = {QUESTIONS} }}\n"
            f"learner = {{ type = 'served', url = '{url}', model = 'slow', concurrency = {concurrency} }}"
        )
        start = time.perf_counter()
        subprocess.run([binary, "run", spec, "--runs", Path(folder, "runs")], check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tripos", default="target/release/tripos", help="the binary")
    binary = parser.parse_args().tripos
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        one, sixteen = (seconds_to_run(binary, url, concurrency) for concurrency in (1, 16))
        server.shutdown()
    print(f"1 at once: {one:.1f} s; 16 at once: {sixteen:.1f} s; {one / sixteen:.1f} times as fast")
    if one / sixteen < REQUIRED_SPEEDUP:
        raise SystemExit(f"that is less than {REQUIRED_SPEEDUP} times")


if __name__ == "__main__":
    main()
