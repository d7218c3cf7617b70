"""Loads and runs the PP-OCR networks: the detector and recogniser in the rapidocr wheel, or the user's recogniser.

ONNX Runtime is imported only when a network is loaded, so that a cached answer can be held against the alphabet.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from threading import Lock, Thread
from typing import TYPE_CHECKING, NamedTuple

from everyframe.core import EveryframeError
from everyframe.core.arrays import FloatArray, ImageArray

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CUSTOM_RECOGNISER_VARIABLE = "EVERYFRAME_OCR_RECOGNISER"


class Network(NamedTuple):
    file: str
    """The name of a bundled model, or the absolute path of the user's."""
    is_quantized: bool = False

    @property
    def is_custom(self) -> bool:
        return Path(self.file).is_absolute()

    def path(self) -> Path:
        if self.is_custom:
            return Path(self.file)
        # Located without importing rapidocr, which would take longer than reading most recordings.
        path = Path(str(distribution("rapidocr").locate_file(f"rapidocr/models/{self.file}")))
        if not path.exists():
            remedy = "run `pip install --force-reinstall rapidocr==3.10.*`"
            raise EveryframeError(f"the OCR model {self.file} is missing; {remedy}")
        return path


DETECTOR = Network("PP-OCRv6_det_small.onnx", is_quantized=True)
RECOGNISER = Network("PP-OCRv6_rec_small.onnx")
QUANTIZED_RECOGNISER = RECOGNISER._replace(is_quantized=True)

_load_locks: dict[Network, Lock] = defaultdict(Lock)


@cache
def readable_characters() -> frozenset[str]:
    """The bundled recogniser's alphabet."""
    return frozenset(read_alphabet(RECOGNISER))


@cache
def read_alphabet(recogniser: Network) -> list[str]:
    """The characters of a recogniser's output classes: from its metadata, or else a text file of the same name."""
    from everyframe.measures.ocr.engine.onnx_model import read_metadata

    path = recogniser.path()
    listing = path.with_suffix(".txt")
    with _blame_setting(recogniser):
        characters = read_metadata(path.read_bytes()).get("character")
        if characters is None and not listing.is_file():
            raise ValueError(f"it lists no characters; put them in {listing.name} beside it, one to a line")
        return (characters or listing.read_text("utf-8-sig")).splitlines()


@contextmanager
def _blame_setting(network: Network) -> Iterator[None]:
    """Turns whatever protobuf or ONNX Runtime says of a user's file into an error that names the file."""
    try:
        yield
    except Exception as error:
        if not network.is_custom or isinstance(error, MemoryError):
            raise
        cause = " ".join(str(error).split())
        raise EveryframeError(
            f"{CUSTOM_RECOGNISER_VARIABLE}: {network.file} is no usable recogniser ({cause:.200})"
        ) from None


def run_network(network: Network, image: ImageArray) -> FloatArray:
    """The network's output for one grey or RGB image, which it takes as BGR planes from -1 to 1."""
    planes = image[None].repeat(3, axis=0) if image.ndim == 2 else image.transpose(2, 0, 1)[::-1]
    batch = planes[None].astype("float32", "C") / 127.5 - 1
    with _blame_setting(network):
        session = get_session(network)
        outputs: list[FloatArray] = [each[0] for each in session.run(None, {session.get_inputs()[0].name: batch})]
        if network == QUANTIZED_RECOGNISER:
            from everyframe.measures.ocr.engine.optimise import join_alphabets

            return join_alphabets(*outputs)
        output = outputs[0]
        # A recogniser has a class for CTC's blank, and may have one for the space.
        if network.is_custom and (output.ndim != 2 or output.shape[1] - len(read_alphabet(network)) not in (1, 2)):
            raise ValueError(
                f"its output of shape {output.shape} does not fit {len(read_alphabet(network))} characters"
            )
    return output


def get_session(network: Network) -> "InferenceSession":
    """The session that serves every thread, loaded on first use."""
    with _load_locks[network]:
        return _load_session(network)


@cache
def load_ahead() -> None:
    """Starts loading the networks that every video needs, on a thread. One that fails raises its error when used."""
    # NumPy breaks if two threads are the first to import it at once, as this one and the decoder's would be.
    import_module("numpy")

    def load_all() -> None:
        with suppress(Exception):
            for network in DETECTOR, QUANTIZED_RECOGNISER:
                get_session(network)

    Thread(target=load_all, name="load-models").start()


@cache
def _load_session(network: Network) -> "InferenceSession":
    import onnxruntime

    path = network.path()
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # One core for each run makes the result the same on any number of cores.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # Inputs come in every size, so a memory plan for each size would only pile up.
    options.enable_mem_pattern = False
    _register_shared_arena()
    options.add_session_config_entry("session.use_env_allocators", "1")
    source: str | bytes = str(path)
    if network.is_quantized:
        from everyframe.measures.ocr.engine.optimise import optimise_detector, optimise_recogniser

        source = optimise_detector(path) if network == DETECTOR else optimise_recogniser(path)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


@cache
def _register_shared_arena() -> None:
    """One pool of memory for all the networks, since each would keep as much as its largest input ever needed."""
    from onnxruntime import OrtAllocatorType, OrtArenaCfg, OrtMemoryInfo, OrtMemType, create_and_register_allocator

    memory = OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, OrtMemType.DEFAULT)
    # It refuses a second, as when the program that calls us has registered its own.
    with suppress(Exception):
        create_and_register_allocator(memory, OrtArenaCfg({}))
