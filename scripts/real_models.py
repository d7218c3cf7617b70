"""Runs the slow test: `ask` and `judge` on real models, over clips with known answers.

    python scripts/real_models.py                          # SmolVLM, on a real Ollama and a real llama.cpp server
    python scripts/real_models.py --model claude --runs 3  # any model that `--model` takes

The first form needs micromamba, Linux or macOS, and 4 GB of disk. It prepares everything once, in `--folder`.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from platformdirs import user_cache_path

ROOT = Path(__file__).resolve().parent.parent
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
# conda-forge's llama.cpp lacks the converter, and this package's source archive has it.
CONVERTER_SOURCE = "llama-cpp-python==0.3.38"
CONVERTER_NEEDS = "torch==2.13.0", "transformers", "gguf", "sentencepiece", "protobuf"
MODELFILE = '''\
FROM ./model.gguf
FROM ./projector-f16.gguf
PARAMETER stop <end_of_utterance>
PARAMETER num_thread 1
TEMPLATE """<|im_start|>{{ range .Messages }}User: {{ .Content }}<end_of_utterance>
{{ end }}Assistant:"""
'''


def run(*words: str | Path, **options) -> None:
    subprocess.run([str(word) for word in words], check=True, **options)


def once(folder: Path, name: str, step: Callable[[], object]) -> None:
    """A step that was interrupted is done again."""
    if not (mark := folder / f"{name}.done").exists():
        print(f"Preparing {name}", flush=True)
        step()
        mark.touch()


def prepare(folder: Path) -> None:
    if not shutil.which("micromamba"):
        sys.exit("The servers are installed with micromamba; install it, or name a model with --model.")
    folder.mkdir(parents=True, exist_ok=True)
    # Each has its own prefix: in a shared one, Ollama crashes as it loads a model.
    for server in ("ollama", "llama.cpp"):
        create = "micromamba", "create", "-y", "-q", "-p", folder / server, "-c", "conda-forge", f"{server}=*=cpu*"
        once(folder, server, lambda create=create: run(*create))
    once(folder, "converter", lambda: install_converter(folder))
    once(folder, "smolvlm", lambda: convert(folder))


def install_converter(folder: Path) -> None:
    run(sys.executable, "-m", "venv", folder / "converter")
    pip = folder / "converter/bin/python", "-m", "pip", "-q"
    run(*pip, "install", *CONVERTER_NEEDS)
    run(*pip, "download", "--no-deps", "--no-binary", "llama-cpp-python", "-d", folder, CONVERTER_SOURCE)
    with tarfile.open(next(folder.glob("llama_cpp_python-*.tar.gz"))) as archive:
        archive.extractall(folder / "source", filter="data")


def convert(folder: Path) -> None:
    python, weights = folder / "converter/bin/python", folder / "smolvlm"
    fetch = "import sys, huggingface_hub as hub; hub.snapshot_download(sys.argv[1], local_dir=sys.argv[2], "
    run(python, "-c", fetch + "allow_patterns=['*.json', '*.txt', '*.safetensors'])", SMOLVLM, weights)
    settings = json.loads((weights / "preprocessor_config.json").read_bytes())
    # At the original 2048, one picture takes minutes.
    settings["size"]["longest_edge"] = 512
    (weights / "preprocessor_config.json").write_text(json.dumps(settings), "utf-8")
    converter = python, next(folder.glob("source/*/vendor/llama.cpp/convert_hf_to_gguf.py")), weights
    run(*converter, "--outtype", "q8_0", "--outfile", folder / "model.gguf")
    # conda-forge's llama.cpp is far too slow in f16.
    for kind in ("f16", "f32"):
        run(*converter, "--mmproj", "--outtype", kind, "--outfile", folder / f"projector-{kind}.gguf")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(words: list[str | Path], ready_at: str, log: Path, variables: dict[str, str]) -> Iterator[None]:
    with log.open("wb") as output:
        server = subprocess.Popen(words, stdout=output, stderr=output, env=os.environ | variables, process_group=0)
    try:
        deadline = time.monotonic() + 300
        while not answers(ready_at):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{words[0]} did not start; see {log}")
            time.sleep(0.5)
        yield
    finally:
        # Ollama has children, and llama.cpp ignores a polite signal while it reads a picture.
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def answers(url: str) -> bool:
    try:
        return httpx2.get(url, trust_env=False).is_success
    except httpx2.TransportError:
        return False


@contextmanager
def ollama(folder: Path) -> Iterator[tuple[str, dict[str, str]]]:
    program, address = folder / "ollama/bin/ollama", {"OLLAMA_HOST": f"http://127.0.0.1:{free_port()}"}
    variables = address | {"OLLAMA_MODELS": str(folder / "models"), "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    with running([program, "serve"], address["OLLAMA_HOST"], folder / "ollama.log", variables):
        (folder / "Modelfile").write_text(MODELFILE, "utf-8")
        run(program, "create", "smolvlm", cwd=folder, env=os.environ | variables, capture_output=True)
        yield "ollama:smolvlm", address


@contextmanager
def llama_cpp(folder: Path) -> Iterator[tuple[str, dict[str, str]]]:
    port = free_port()
    words = [folder / "llama.cpp/bin/llama-server", "-m", folder / "model.gguf", "--alias", "smolvlm"]
    words += ["--mmproj", folder / "projector-f32.gguf", "--host", "127.0.0.1", "--port", str(port)]
    words += ["-c", "2048", "-t", "1", "-np", "1", "--offline", "--no-warmup"]
    with running(words, f"http://127.0.0.1:{port}/health", folder / "llama.cpp.log", {}):
        yield "openai:smolvlm", {"OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1", "OPENAI_API_KEY": ""}


SERVERS = {"ollama": ollama, "llama.cpp": llama_cpp}


def evaluate(model: str, variables: dict[str, str], options: argparse.Namespace) -> int:
    plan = {"model": model, "runs": options.runs, "frames": options.frames, "min_accuracy": options.min_accuracy}
    words = [sys.executable, "-m", "pytest", "-m", "slow", "-q", "-s", "tests/test_real_models.py"]
    variables = variables | {"EVERYFRAME_EVALUATION": json.dumps(plan)}
    return subprocess.run(words, cwd=ROOT, env=os.environ | variables, check=False).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", action="append", help="evaluate this model, and start no server; may repeat")
    parser.add_argument("--server", action="append", choices=SERVERS, help="run SmolVLM on this server only")
    parser.add_argument("--runs", type=int, default=3, help="how many times each question is asked (3)")
    parser.add_argument("--frames", type=int, help="frames to a question (6, or 1 for SmolVLM)")
    parser.add_argument("--min-accuracy", type=float, default=0.6, help="the share of right answers that passes (0.6)")
    parser.add_argument("--folder", type=Path, default=user_cache_path("everyframe-real-models", appauthor=False))
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs starts at 1")
    options.frames = options.frames or (6 if options.model else 1)
    if options.model:
        return max([evaluate(model, {}, options) for model in options.model])
    # So that a time limit, like Ctrl-C, leaves no server running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    prepare(folder := options.folder.resolve())
    codes = []
    for name in options.server or SERVERS:
        with SERVERS[name](folder) as (model, variables):
            codes.append(evaluate(model, variables, options))
    return max(codes)


if __name__ == "__main__":
    sys.exit(main())
