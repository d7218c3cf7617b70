"""A real speech model and real speech for the tests. `python tests/support/whisper.py FOLDER` makes the model.

It is OpenAI's whisper-tiny. CTranslate2's own converter needs PyTorch, which is a far larger download
than the model, so the weights are put in its specification directly.
"""

import json
import os
import shutil
import subprocess
import sys
import wave
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

import numpy as np

VARIABLE = "EVERYFRAME_TEST_WHISPER"


def model_folder():
    # Run as a script, this file cannot import its package.
    from support.needs import needs

    folder = os.environ.get(VARIABLE)
    present = folder and find_spec("faster_whisper") and shutil.which("espeak-ng")
    needs(present, f"the speech extra, espeak-ng, and in {VARIABLE} a folder made by tests/support/whisper.py")
    return folder


def said(words, rate, voice="en-us"):
    """Mono samples of the words, with no silence around them."""
    speaking = ["espeak-ng", "-v", voice, "-s", "140", "--stdout", words]
    with wave.open(BytesIO(subprocess.run(speaking, capture_output=True, check=True).stdout)) as file:
        samples = np.trim_zeros(np.frombuffer(file.readframes(file.getnframes()), np.int16)) / 32768
        places = np.arange(0, len(samples), file.getframerate() / rate)
    return np.interp(places, np.arange(len(samples)), samples).astype(np.float32)


def convert(source, target):
    from ctranslate2.specs import WhisperSpec
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    weights = load_file(source / "model.safetensors")
    shape, generation = (json.loads((source / f"{name}.json").read_bytes()) for name in ("config", "generation_config"))
    sides = "encoder", "decoder"
    spec = WhisperSpec(*(shape[f"{side}_{count}"] for side in sides for count in ("layers", "attention_heads")))

    def weight(name):
        return weights[f"model.{name}.weight"]

    def linear(layer, prefix, *names):
        """Several are stacked into one. Keys have no bias."""
        names = [f"{prefix}.{name}" for name in names]
        layer.weight = np.concatenate([weight(name) for name in names])
        biases = [weights.get(f"model.{name}.bias", np.zeros(len(weight(name)), np.float32)) for name in names]
        layer.bias = np.concatenate(biases)

    def norm(layer, name):
        layer.gamma, layer.beta = weight(name), weights[f"model.{name}.bias"]

    def attention(block, name, *stacks):
        for layer, stack in zip(block.linear, (*stacks, ["out"]), strict=True):
            linear(layer, name, *(f"{part}_proj" for part in stack))
        norm(block.layer_norm, f"{name}_layer_norm")

    for side in sides:
        half = getattr(spec, side)
        half.position_encodings.encodings = weight(f"{side}.embed_positions")
        norm(half.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(half.layer):
            name = f"{side}.layers.{number}"
            attention(layer.self_attention, f"{name}.self_attn", "qkv")
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", "q", "kv")
            linear(layer.ffn.linear_0, name, "fc1")
            linear(layer.ffn.linear_1, name, "fc2")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
    linear(spec.encoder.conv1, "encoder", "conv1")
    linear(spec.encoder.conv2, "encoder", "conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weight("decoder.embed_tokens")

    numbers = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    spec.register_vocabulary(sorted(numbers, key=numbers.get))
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.validate()
    spec.optimize(quantization="int8")
    target.mkdir(parents=True, exist_ok=True)
    spec.save(str(target))
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(source / name, target / name)


if __name__ == "__main__":
    from huggingface_hub import snapshot_download

    files = ["model.safetensors", "tokenizer.json", "*config.json"]
    convert(Path(snapshot_download("openai/whisper-tiny", allow_patterns=files)), Path(sys.argv[1]))
