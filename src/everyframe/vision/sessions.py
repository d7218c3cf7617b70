"""The two OCR models, which come in the rapidocr wheel."""

from contextlib import suppress
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from threading import Lock, Thread
from typing import NamedTuple

import onnxruntime

from everyframe.core.errors import EveryframeError
from everyframe.core.pixels import Pixels
from everyframe.vision.quantising import quantised


class Network(NamedTuple):
    file: str
    in_whole_numbers: bool = False


DETECTOR = Network("PP-OCRv6_det_small.onnx")
RECOGNISER = Network("PP-OCRv6_rec_small.onnx")
QUICK_RECOGNISER = RECOGNISER._replace(in_whole_numbers=True)

_loading = {model: Lock() for model in (DETECTOR, QUICK_RECOGNISER, RECOGNISER)}


def session(model: Network) -> onnxruntime.InferenceSession:
    """One session serves every thread. Each run uses one core, which makes its result the same on any number."""
    with _loading[model]:
        return _load(model)


@cache
def load_ahead() -> None:
    """Loading lets other threads run. A model that cannot be loaded gives its error again when it is used."""

    def load_all() -> None:
        with suppress(Exception):
            for model in _loading:
                session(model)

    Thread(target=load_all, name="load-models").start()


@cache
def _load(model: Network) -> onnxruntime.InferenceSession:
    # Located without importing rapidocr, which would take longer than reading most recordings.
    path = Path(str(distribution("rapidocr").locate_file(f"rapidocr/models/{model.file}")))
    if not path.exists():
        remedy = "run `pip install --force-reinstall rapidocr==3.10.*`"
        raise EveryframeError(f"the OCR model {model.file} is missing; {remedy}")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # Inputs come in every size, so a plan for each size would only pile up.
    options.enable_mem_pattern = False
    source = quantised(path.read_bytes()) if model.in_whole_numbers else str(path)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run(model: Network, picture: Pixels) -> Pixels:
    """Takes a grey or RGB picture, and returns the model's output for it."""
    channels = picture[None].repeat(3, axis=0) if picture.ndim == 2 else picture.transpose(2, 0, 1)[::-1]
    output: Pixels = session(model).run(None, {"x": channels[None].astype("float32", "C") / 127.5 - 1})[0][0]
    return output
