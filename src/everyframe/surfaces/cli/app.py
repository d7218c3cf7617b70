"""The `everyframe` command."""

import gc
import os
import sys
from collections.abc import Container, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NoReturn

from everyframe.core import ArgumentError, EveryframeError, __version__, describe_error, is_memory_short, suggest_choice
from everyframe.reports import escape_control_characters, escape_log_commands
from everyframe.surfaces.cli import interrupts
from everyframe.system import SINGLE_THREAD_ENVIRONMENT


def main(*first_words: str) -> NoReturn:
    for variable, value in SINGLE_THREAD_ENVIRONMENT.items():
        os.environ.setdefault(variable, value)
    interrupts.install()
    # With standard error closed, `print` would send errors to standard output.
    sys.stderr = sys.stderr or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115, PTH123
    # A meter's thread gives up the interpreter in every call to OpenCV, and would wait 5 ms to get it back.
    sys.setswitchinterval(0.0005)
    # Start-up makes many objects and no garbage. Searching them is a fifth of the time of a cached answer.
    gc.disable()
    code = run([*first_words, *sys.argv[1:]])
    interrupts.ignore()
    gc.freeze()
    # Python would flush again as it ends, and exit 120 at a closed pipe or a full disk.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(code)


def mcp_main() -> NoReturn:
    main("mcp")


def run(words: Sequence[str]) -> int:
    """Prints the answer or the error, and returns the exit code."""
    try:
        return _dispatch(words)
    except KeyboardInterrupt:
        return _print_error("interrupted")
    except BrokenPipeError:
        return 2
    except Exception as error:
        return _print_error(describe_error(error))


def _dispatch(words: Sequence[str]) -> int:
    # NumPy's OpenBLAS exits 1 by itself if it is refused memory as it loads.
    if is_memory_short():
        raise MemoryError
    # Libraries are imported here and below, so that a broken installation exits 2 like any other error.
    from everyframe.commands import command_names
    from everyframe.surfaces.cli.arguments import typed_name
    from everyframe.surfaces.cli.utilities import UTILITIES

    first = words[0] if words else None
    if sys.stdout is None and first not in ("serve", "worker"):
        raise EveryframeError(f"standard output is closed; to discard the answer, send it to {os.devnull}")
    if first in UTILITIES:
        _run_utility(words[0], words[1:])
        return 0
    names = {typed_name(name): name for name in command_names()}
    for typed, name in names.items():
        if list(words[: len(typed.split())]) == typed.split():
            return _run_command(name, typed, words)
    if first == "--version":
        print(__version__, flush=True)
    elif first in (None, "-h", "--help"):
        from everyframe.surfaces.cli.overview import print_overview

        print_overview()
    else:
        raise EveryframeError(f"unknown command {first!r}; {suggest_choice(words[0], [*names, *UTILITIES])}")
    return 0 if words else 2


def _run_utility(name: str, words: Sequence[str]) -> None:
    from cyclopts import App, CycloptsError

    from everyframe.surfaces.cli.utilities import load_utility

    title = f"everyframe {name}"
    app = App(title, default_command=load_utility(name), version_flags=(), result_action="return_none")
    app["--help"].group = "Parameters"
    _enable_garbage_collection()
    interrupts.use_python_handler()
    try:
        app(words, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise EveryframeError(f"{error} See `{title} --help`.") from None


def _run_command(name: str, typed: str, words: Sequence[str]) -> int:
    """Parses the whole command line for one command of the registry, runs it, and prints its result."""
    from cyclopts import App, CycloptsError

    from everyframe.commands import load_command
    from everyframe.surfaces.cli import arguments as cli
    from everyframe.surfaces.cli.progress_bar import progress_bar
    from everyframe.surfaces.json_output import format_json

    command = load_command(name)
    target = cli.parser_target(command)
    parser = App(f"everyframe {typed}", default_command=target, version_flags=())
    parser["--help"].group = cli.OUTPUT_GROUP
    try:
        chosen, bound, _ = parser.parse_args(words[len(typed.split()) :], print_error=False, exit_on_error=False)
    except CycloptsError as error:
        _remove_earlier_reports(command.signature.parameters, words)
        if command.takes_secrets:
            problem = cli.describe_misuse_without_values(command, words)
        else:
            problem = cli.describe_misuse(error)
        raise EveryframeError(f"{problem} See `everyframe {typed} --help`.") from None
    if chosen is not target:
        # The parser chose its help page.
        chosen(*bound.args, **bound.kwargs)
        return 0
    arguments = cli.collect_arguments(command, bound.arguments)
    full, strict = arguments.pop("full", False), arguments.pop("strict", False)
    output_format = arguments.pop("format", "json")
    _enable_garbage_collection()
    try:
        with progress_bar():
            result = command.run(arguments)
    except ArgumentError as error:
        raise EveryframeError(f"{cli.displayed_name(command, error.argument)}: {error.problem}") from None
    interrupts.raise_if_pending()
    if output_format == "text":
        from everyframe.surfaces.cli.summary import summarize
        from everyframe.surfaces.cli.terminal import print_lines

        print_lines(summarize(result, full=full, limits=cli.format_numeric_flags(command, arguments)))
    else:
        sys.stdout.buffer.write(f"{format_json(result, full=full)}\n".encode())
        sys.stdout.buffer.flush()
    return result.exit_code(strict=strict)


def _remove_earlier_reports(parameters: Container[str], words: Sequence[str]) -> None:
    """Removes stale reports when the command line cannot be parsed, by picking the report flags out of its words."""
    from everyframe.reports import REPORT_ARGUMENTS, remove_earlier_report

    flags = [f"--{name}" for name in REPORT_ARGUMENTS if name in parameters]
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for at, (flag, name) in enumerate(pairwise(parts), 1):
        if flag in flags:
            remove_earlier_report(name, inputs=parts[:at] + parts[at + 1 :])


def _enable_garbage_collection() -> None:
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


def _print_error(message: str) -> int:
    with suppress(OSError):
        print(escape_log_commands(f"everyframe: {escape_control_characters(message)}"), file=sys.stderr)
    return 2
