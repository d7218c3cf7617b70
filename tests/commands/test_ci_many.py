"""`ci` over files, globs and folders."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from PIL import Image
from support.media import flat, panning, write_video
from support.needs import posix_only
from support.traces import library_trace

import everyframe
from everyframe.capture.recordings import find_recordings
from everyframe.commands._workers import map_in_workers
from everyframe.core import limits
from everyframe.system.environment import usable_cores
from everyframe.system.paths import check_readable, confine_paths, protect_inputs


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def names(*asked):
    return [found.name for found in find_recordings(asked)]


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder, moving = tmp_path_factory.mktemp("films"), panning(12, size=(160, 96))
    write_video(folder / "good.webm", moving, codec="libvpx")
    write_video(folder / "blank.webm", [*moving[:5], flat(255, (160, 96)), *moving[6:]], codec="libvpx")
    return folder


@pytest.fixture
def results(films):
    """As Playwright leaves it, with one test that fails the rules and one whose video is broken."""
    for test, film in {"cart-10": "good", "cart-2": "good", "pay": "blank", "pay-retry1": "good"}.items():
        Path("results", test).mkdir(parents=True)
        shutil.copy(films / f"{film}.webm", f"results/{test}/video.webm")
    library_trace("results/pay/trace.zip", ("click", 0.1, 0.2, "#pay"))
    touch("results/killed/video.webm")
    Path("rules.yaml").write_text("rules: [{type: max_freeze_s, seconds: 1}, {type: no_blank_frames, name: Painted}]")


def test_each_recording_is_named_by_its_test_and_paired_with_its_trace():
    touch("r/a/video.webm", "r/a/trace.zip", "r/a-retry1/video.webm", "r/b/video.webm", "r/b/video-1.webm")
    touch("r/b/trace.zip", "r/c/x.MP4", "r/c/x.trace.zip", "r/c/y.mp4", "r/c/trace.zip", "r/d/3f9a.webm")
    touch("r/d/trace.zip", "r/d/a.spec.ts", "r/.playwright-artifacts-0/1.webm", "r/a/._video.webm")
    touch("r/e/video-1.webm", "r/e/video-2.webm", "r/e/trace-1.zip", "r/e/trace-2.zip")
    traces = {found.name: found.test_files.traces if found.test_files else () for found in find_recordings(["r"])}
    assert [(name, [path.as_posix() for path in paths]) for name, paths in traces.items()] == [
        ("a", ["r/a/trace.zip"]),
        ("a-retry1", []),
        ("b", ["r/b/trace.zip"]),
        ("b (video-1)", ["r/b/trace.zip"]),
        ("c/x.MP4", ["r/c/x.trace.zip"]),
        ("c/y.mp4", []),
        ("d/3f9a.webm", ["r/d/trace.zip"]),
        ("e (video-1)", ["r/e/trace-1.zip", "r/e/trace-2.zip"]),
        ("e (video-2)", ["r/e/trace-1.zip", "r/e/trace-2.zip"]),
    ]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (["r/*/video.webm"], ["a", "b"]),
        (["r/**/*.webm"], ["a", "a/deep/x.webm", "b"]),
        (["r/**"], ["run1.mp4", "run[1].mp4", "a", "a/deep/x.webm", "b"]),
        (["r/[b-z]"], ["b"]),
        (["r/*.ts"], ["stream.ts"]),
        (["r/run[1].mp4"], ["run[1].mp4"]),
        (["r/run[0-9].mp4"], ["run1.mp4"]),
        (["[x]/*.mp4"], ["[x]/y.mp4"]),
        (["r/b", "r/a/video.webm", "r/b/video.webm", "r/a/../b"], ["a", "b"]),
        (["r/a/video.webm", "s"], ["r/a/video.webm", "s/a/video.webm"]),
    ],
)
def test_globs_and_lists(asked, expected):
    touch("r/a/video.webm", "r/a/deep/x.webm", "r/b/video.webm", "r/b/notes.md", "r/stream.ts", "r/run[1].mp4")
    touch("r/run1.mp4", "s/a/video.webm", "[x]/y.mp4")
    assert names(*asked) == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("empty", "empty: no video was found"),
        ("results *.mov", "*.mov: no video was found"),
        ("absent/*/video.webm", "no video was found"),
        ("results absent.webm", "absent.webm: no such file"),
        ("results --trace results/pay/trace.zip", "--trace: it is for one video"),
        ("results --md out --junit ./out", "give --md and --junit different files"),
        ("results --junit results/cart-2/video.webm", "is an input"),
        ("results --md results/pay/trace.zip", "is an input"),
        ("results --jobs 0", "--jobs: input should be greater than or equal to 1"),
        ("results/pay/video.webm --trace rules.yaml", "cannot be read as a zip file"),
    ],
)
def test_a_mistake_is_refused_before_any_work(words, message, results, cli):
    touch("empty/notes.txt")
    assert message in cli.here("ci", *words.split(), "--rules", "rules.yaml").error
    assert not Path(".cache").exists()


def test_the_limit_on_recordings(monkeypatch):
    touch("r/a.mp4", "r/b.mp4")
    monkeypatch.setattr(limits, "MAX_RECORDINGS", 1)
    with pytest.raises(everyframe.EveryframeError, match="over the limit of 1 recordings"):
        names("r")


def test_a_folder_gives_the_same_bytes_with_any_number_of_jobs(results, cli):
    def run(*flags):
        outputs = "--md", "results/summary.md", "--junit", "results/junit.xml", "--full"
        answer = cli.here("ci", "results", "--rules", "rules.yaml", *outputs, *flags)
        return answer, {path: path.read_bytes() for path in Path("results").rglob("*") if path.is_file()}

    answer, files = run("--jobs", "2")
    assert run("--jobs", "1") == (answer, files)
    assert (answer.exit, answer.json["summary"]) == (1, "5 recordings: 1 failed, 1 inconclusive, 3 passed.")
    failed, broken, *passed = answer.json["recordings"]
    assert [entry["name"] for entry in (failed, broken, *passed)] == [
        "pay",
        "killed",
        "cart-2",
        "cart-10",
        "pay-retry1",
    ]
    alone = cli.here("ci", failed["path"], "--rules", "rules.yaml").json
    assert (failed["rules"], failed["findings"]) == (alone["rules"], alone["findings"])
    assert not alone.keys() & {"recordings", "md", "junit", "html"}
    assert "video.webm" in broken["error"]

    root = ElementTree.parse("results/junit.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["13", "1", "1"]
    case = root.find(".//failure/..")
    assert (case.get("classname"), case.get("name")) == ("pay", "Painted")
    tokens = MarkdownIt().parse(Path("results/summary.md").read_text("utf-8"))
    (image,) = (child for token in tokens for child in token.children or () if child.type == "image")
    picture = Path("results", image.attrs["src"])
    assert f"[[ATTACHMENT|{picture}]]" in case.findtext("system-out")
    with Image.open(picture) as shown:
        assert shown.convert("L").getextrema()[0] > 240, "it is the blank frame"


def test_an_unreadable_video_gives_exit_2_only_if_none_failed(results, cli):
    if os.name == "posix":
        Path("results/cart-2/video-1.webm").symlink_to("gone.webm")
    answer = cli.here("ci", "results/cart-2", "results/killed", "--rules", "rules.yaml", "--jobs", "1")
    assert (answer.exit, answer.json["outcome"], answer.json["counts"]["pass"]) == (2, "inconclusive", 1)
    assert ".webm" in answer.json["error"]


def test_the_shape_follows_what_was_asked(results):
    video = Path("results/cart-2/video.webm")
    assert everyframe.ci(video, rules="rules.yaml").passed
    for asked in [video], "results/cart-2", "results/cart-2/*.webm":
        assert [each.name for each in everyframe.ci(asked, rules="rules.yaml").recordings] == ["cart-2"]
    with pytest.raises(everyframe.EveryframeError, match="path: the list is empty"):
        everyframe.ci([], rules="rules.yaml")


def test_the_index_leads_to_each_page_and_a_second_run_finds_nothing_new(results, cli):
    Path("results/cart-2/trace.zip").write_text("cut short")
    words = "ci", "results", "--rules", "rules.yaml", "--html", "results/index.html", "--jobs", "1", "--full"
    answer = cli.here(*words)
    pages = {entry["name"]: entry.get("html") for entry in answer.json["recordings"]}
    links = re.findall(r'href="(index-files/[^"]+)"', Path("results/index.html").read_text("utf-8"))
    assert pages.pop("killed") is None
    assert sorted(Path("results", link) for link in set(links)) == sorted(map(Path, pages.values()))
    assert "frame.click" in Path(pages["pay"]).read_text("utf-8")
    (unaided,) = (entry for entry in answer.json["recordings"] if "trace_error" in entry)
    assert (unaided["name"], unaided["outcome"]) == ("cart-2", "pass")
    assert names("results") == ["cart-2", "cart-10", "killed", "pay", "pay-retry1"]


def test_a_failure_stands_though_its_picture_cannot_be_written(results):
    touch("summary-files")
    result = everyframe.ci("results/pay", rules="rules.yaml", md="summary.md")
    assert (result.outcome, result.exit_code()) == ("fail", 1)
    assert "cannot write summary-files" in result.recordings[0].error


def test_a_step_rule_uses_the_trace_that_is_given_or_lies_beside(props):
    shutil.copy(props / "clip.mp4", "video.mp4")
    Path("r.yaml").write_text("rules: [{type: text_within, text: Order confirmed, seconds: 0.5, of_step: '#pay'}]")
    assert everyframe.ci("video.mp4", rules="r.yaml").outcome == "inconclusive"
    library_trace("trace.zip", ("click", 0.6, 0.7, "#pay"))
    assert everyframe.ci("video.mp4", rules="r.yaml").outcome == "pass"
    assert everyframe.ci(".", rules="r.yaml").outcome == "pass"
    early = library_trace("early.zip", ("click", 0.1, 0.2, "#pay"))
    assert everyframe.ci("video.mp4", rules="r.yaml", trace=early).outcome == "fail"


@posix_only
@pytest.mark.parametrize(
    ("link", "target", "asked"),
    [
        ("r/b.webm", "../../outside/secret.webm", "r"),
        ("r/trace.zip", "../../outside/secret.webm", "r"),
        ("r/a.trace.zip", "../../outside/absent", "r"),
        ("r/out", "../../outside", "r/*/*.webm"),
        ("r/out", "../../outside", "r/*/absent.webm"),
        ("r/out", "../../outside", "r/out"),
        (None, None, "../outside"),
        (None, None, "../*/s*"),
        (None, None, "*/../../outside/s*"),
        (None, None, "*/../../outside/nothing*"),
    ],
)
def test_nothing_outside_the_root_is_read_or_named(link, target, asked, monkeypatch):
    touch("root/r/a.webm", "outside/secret.webm")
    monkeypatch.chdir("root")
    if link:
        Path(link).symlink_to(target)
    with (
        confine_paths(["."]),
        pytest.raises(everyframe.EveryframeError, match="outside the server's --root") as refusal,
    ):
        find_recordings([asked])
    assert "secret" not in str(refusal.value)


@posix_only
def test_a_circle_of_links_is_not_followed():
    touch("r/a.webm")
    Path("r/again").symlink_to(".")
    assert names("r") == names("r/**/*.webm") == ["a.webm"]


WORK = """
import os, time
from everyframe.system import usable_cores
from everyframe.core.errors import EveryframeError
from everyframe.system import atomic_write, write_text

def work(task):
    print("noise")
    if task == "die":
        os._exit(7)
    if task == "hang":
        with atomic_write("out/half.txt") as draft:
            draft.write_text(str(os.getpid()))
            time.sleep(600)
    try:
        write_text(task, "written")
    except EveryframeError as error:
        return str(error)
    return usable_cores()
"""


def test_workers_survive_a_crash_and_keep_the_callers_bounds(monkeypatch):
    Path("some_work.py").write_text(WORK)
    monkeypatch.syspath_prepend(Path.cwd())
    from some_work import work

    touch("root/input")
    with confine_paths(["root"]), protect_inputs():
        check_readable("root/input")
        tasks = ["die", "root/a", "root/input", "elsewhere", "root/b"]
        died, first, on_input, outside, second = map_in_workers(work, tasks, 2, lambda _, cause: cause)
    assert died == "exit code 7"
    assert max(first, second) <= (usable_cores() + 1) // 2
    assert "is an input" in on_input
    assert "outside the server's --root" in outside


@posix_only
def test_an_interrupt_stops_the_workers_and_leaves_no_half_written_file():
    Path("some_work.py").write_text(WORK)
    script = "from everyframe.commands._workers import map_in_workers as run; import some_work as w; "
    script += (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); run(w.work, ['hang', 'b'], 1, max)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as run:
        deadline = time.monotonic() + 120
        while not (pid := "".join(path.read_text() for path in Path("out").glob(".*"))):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        assert run.communicate(timeout=120)[1].endswith(b"KeyboardInterrupt\n")
    assert not [*Path("out").iterdir(), *Path().glob("b")]
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)
