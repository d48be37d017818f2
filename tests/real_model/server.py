"""Serves a small real model on loopback with llama.cpp, which speaks the API of each of the three providers.

usage: python tests/real_model/server.py {small,large} [--port PORT]

The first use installs llama.cpp with micromamba, and downloads the model. Without a port, that is all it does.
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import platformdirs

MODELS = {"small": "HuggingFaceTB/SmolLM2-135M-Instruct", "large": "HuggingFaceTB/SmolLM2-1.7B-Instruct"}
LLAMA_BUILD = "9222"
CACHE = platformdirs.user_cache_path("ptc-contracts-tests")
TEMPLATE = Path(__file__).with_name("chat_template.jinja")


def llama_program(name):
    folder = CACHE / f"llama.cpp-{LLAMA_BUILD}"
    is_whole = folder / "installed"
    if not is_whole.exists():
        if not shutil.which("micromamba"):
            sys.exit("error: llama.cpp is installed with micromamba, which is not on the PATH")
        shutil.rmtree(folder, ignore_errors=True)
        package = f"llama.cpp={LLAMA_BUILD}=cpu*"
        create = ["micromamba", "create", "-q", "-y", "-p", folder, "--override-channels", "-c", "conda-forge", package]
        subprocess.run(create, check=True)
        is_whole.touch()
    return folder / "bin" / name


def model_file(size):
    """The model with 8-bit weights. The file gets its name only once it is whole."""
    file = CACHE / f"{MODELS[size].partition('/')[2]}.q8.gguf"
    if not file.exists():
        import weights

        quantize = llama_program("llama-quantize")
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            exact, rounded = Path(folder, "exact.gguf"), Path(folder, "rounded.gguf")
            weights.convert(MODELS[size], exact)
            done = subprocess.run([quantize, exact, rounded, "Q8_0"], capture_output=True, text=True, errors="replace")
            if done.returncode:
                sys.exit(done.stderr)
            rounded.replace(file)
    return file


def command(size, port, threads=1):
    options = {
        "--model": model_file(size),
        "--host": "127.0.0.1",
        "--port": port,
        "--threads": threads,
        "--parallel": 1,
        "--ctx-size": 4096,
        "--cache-ram": 4096,
        "--temp": 0,
        "--chat-template-file": TEMPLATE,
    }
    words = [str(word) for option in options.items() for word in option]
    return [str(llama_program("llama-server")), *words, "--jinja", "--offline", "--no-webui"]


@contextmanager
def serving(size, threads):
    """Gives the server's URL once it answers, and stops the server afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command(size, port, threads), stdout=log, stderr=log) as server,
    ):
        try:
            if not becomes_ready(url, server):
                log.seek(0)
                sys.exit(f"{log.read()}error: llama.cpp did not start")
            yield url
        finally:
            server.kill()


def becomes_ready(url, server):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError):
            if httpx2.get(f"{url}/health", trust_env=False).is_success:
                return True
        time.sleep(0.2)
    return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("size", choices=MODELS)
    parser.add_argument("--port", type=int, help="without it, only install and download")
    args = parser.parse_args()
    words = command(args.size, args.port)
    if args.port:
        os.execv(words[0], words)
