from support.traces import library_trace

from contract.case import Case


def with_trace(_):
    library_trace("trace.zip", ("goto", 0, 0.2), ("click", 0.9, 1.2, "#pay"))


CASES = [
    Case(
        {"path": "trace.zip", "video": "clip.mp4", "at_step": "click", "out": "click.png"},
        media=("video",),
        prepare=with_trace,
    )
]
