# ruff: noqa: RUF001
"""Text in scripts that the bundled recogniser lacks, read by the real Tesseract or a real ONNX model."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.media import flat, with_text, write_image, write_video
from support.needs import needs

import everyframe
from everyframe.core.geometry import Box
from everyframe.core.spans import Span
from everyframe.measures.ocr.engine import tesseract
from everyframe.measures.ocr.engine.languages import SCRIPTS, choose_for_script
from everyframe.measures.ocr.engine.networks import RECOGNISER, read_alphabet
from everyframe.measures.ocr.engine.onnx_model import _parse_model
from everyframe.measures.ocr.index import Text
from everyframe.measures.ocr.patterns import PatternSearch
from everyframe.measures.ocr.search import TextSearch
from everyframe.measures.ocr.spelling import SoughtText
from everyframe.measures.ocr.tracks import TextIndex, TextTrack

FONTS = Path("/usr/share/fonts/truetype")
SANS = FONTS / "liberation/LiberationSans-Regular.ttf"
# For each script: a font, a message that is shown, and one that is not.
MESSAGES = {
    "cyrillic": (SANS, "Заказ 4821 не оплачен", "Заказ 4827 не оплачен"),
    "greek": (SANS, "Η πληρωμή απέτυχε", "Η πληρωμή ολοκληρώθηκε"),
    "vietnamese": (FONTS / "noto/NotoSans-Regular.ttf", "Thanh toán thất bại", "Thanh toán bị hủy"),
    "korean": (FONTS / "nanum/NanumGothic.ttf", "결제에 실패했습니다", "결제에 성공했습니다"),
    "arabic": (FONTS / "noto/NotoSansArabic-Regular.ttf", "كلمة المرور غير صحيحة", "كلمة المرور صحيحة"),
    "hebrew": (FONTS / "dejavu/DejaVuSans.ttf", "הזמנה 4821 נכשלה", "הזמנה 4821 אושרה"),
    "thai": (FONTS / "noto/NotoSansThai-Regular.ttf", "รหัสผ่านไม่ถูกต้อง", "รหัสผ่านถูกต้อง"),
    "devanagari": (FONTS / "noto/NotoSansDevanagari-Regular.ttf", "भुगतान विफल रहा", "भुगतान पूरा हुआ"),
}


def page(script=None, text=None):
    """A page with a Latin heading, and perhaps a message, light on dark, in the script."""
    image = with_text(flat(30, (400, 112)), "Checkout 17", (16, 12), colour=(240, 240, 240))
    if script is None:
        return image
    font, message, _ = MESSAGES[script]
    needs(font.exists(), font)
    needs(choose_for_script(next(each for each in SCRIPTS if each.name == script)), f"Tesseract for {script}")
    return with_text(image, text or message, (16, 58), colour=(240, 240, 240), font=font)


def recording(script, text=None):
    """The message shows from 0.4 s to 1 s."""
    return write_video("run.mp4", [page()] * 4 + [page(script, text)] * 6 + [page()] * 2, fps=10)


def check(video, *rules):
    Path("rules.yaml").write_text("rules:\n" + "".join(f"  - {{type: {rule}}}\n" for rule in rules), "utf-8")
    return everyframe.ci(video, rules="rules.yaml")


def index_of(*lines, confidence=0.99):
    places = [[(0.0, Box(10, 10 + 22 * row, 200, 18))] for row in range(len(lines))]
    tracks = (
        TextTrack(text=text, confidence=confidence, span=Span(0, 1), places=place)
        for text, place in zip(lines, places, strict=True)
    )
    return TextIndex(tracks=list(tracks))


@pytest.mark.parametrize("script", [script.name for script in SCRIPTS])
def test_the_script_follows_from_the_text(script):
    video, (_, shown, absent) = recording(script), MESSAGES[script]
    assert everyframe.when(video, shown).intervals == [Span(0.4, 1.0)]
    assert everyframe.when(video, absent).outcome == "fail"
    assert [line.text for line in everyframe.text(video, language=[script]).lines] == ["Checkout 17", shown]


def test_rules_of_several_scripts_share_a_run():
    rules = (
        "expect_text, text: Checkout 17",
        "forbid_text, words: [error, не оплачен]",
        "forbid_text, words: [결제 실패]",
        r"expect_text, text: {regex: 'Заказ \d+'}",
        r"expect_text, text: {regex: '\p{Cyrillic}{7}'}",
        "min_contrast, text: Заказ",
    )
    outcomes = [rule.outcome for rule in check(recording("cyrillic"), *rules).rules]
    assert outcomes == ["pass", "fail", "pass", "pass", "pass", "pass"]


def test_the_page_of_a_run_lists_the_text_in_its_script():
    Path("rules.yaml").write_text("rules: [{type: forbid_text, words: [не оплачен]}]", "utf-8")
    everyframe.ci(recording("cyrillic"), rules="rules.yaml", html="run.html")
    assert "Checkout 17" in Path("run.html").read_text("utf-8")


@pytest.mark.parametrize("word", ["Нет", "Касса", "Тест"])
def test_a_cyrillic_word_that_looks_latin_stays_cyrillic(word):
    image = with_text(page("cyrillic", " "), word, (16, 58), 24, (240, 240, 240), FONTS / "dejavu/DejaVuSans.ttf")
    assert everyframe.ocr(write_image("page.png", image), language=["ru"]).joined == f"Checkout 17 {word}"


@pytest.mark.parametrize(
    ("font", "line", "word"),
    [
        (SANS, "вход Ошибка номер Error картой", "Error"),
        (SANS, "удалось оплаты номер user все", "user"),
        (SANS, "через NaN заказа сохранен", "NaN"),
        (FONTS / "dejavu/DejaVuSans.ttf", "عبر الدفع timeout غير", "timeout"),
    ],
)
def test_a_latin_word_amid_another_script_is_found_without_its_reader(font, line, word):
    needs(font.exists(), font)
    image = with_text(page(), line, (16, 58), 18, (240, 240, 240), font)
    assert everyframe.when(write_video("run.mp4", [page(), image, page()], fps=10), word).intervals == [Span(0.1, 0.2)]


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("cyrillic", "вход Ошибка номер Error картой"),
        ("cyrillic", "Нет admin еще раз"),
        ("arabic", "كلمة Google Pay المرور"),
    ],
)
def test_a_latin_word_amid_another_script_is_not_spelled_in_it(script, line):
    font = SANS if script == "cyrillic" else FONTS / "dejavu/DejaVuSans.ttf"
    image = with_text(page(script, " "), line, (16, 58), 18, (240, 240, 240), font)
    assert everyframe.ocr(write_image("page.png", image), language=[script]).blocks[-1].text == line


def test_ocr_reads_the_language_that_it_is_given():
    image = write_image("page.png", page("cyrillic"))
    assert everyframe.ocr(image, language=["ru-RU"]).joined == "Checkout 17 Заказ 4821 не оплачен"
    with pytest.raises(everyframe.EveryframeError, match="give one of latin, cyrillic"):
        everyframe.ocr(image, language=["klingon"])


def test_a_secret_is_covered_and_is_not_quoted_from_another_index():
    secret = "Nguyễn Thanh Hương"
    video = recording("vietnamese", secret)
    result = check(video, f"no_secrets, words: [{secret}]", "expect_text, text: Nguyen Thanh Hoang")
    assert [rule.outcome for rule in result.rules] == ["fail", "fail"]
    assert "[hidden]" in result.rules[1].message
    assert everyframe.redact(video, text=[secret], out="safe.mp4").verified
    assert [line.text for line in everyframe.text("safe.mp4", language=["vi"]).lines] == ["Checkout 17"]


def test_without_the_reader_the_answer_says_how_to_get_it(monkeypatch, tmp_path):
    video = recording("korean")
    assert everyframe.when(video, "결제에").outcome == "pass"
    assert {part.name: part.status for part in everyframe.doctor().parts}["ocr korean"] == "ok"
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    result = everyframe.when(video, "결제에")
    assert (result.outcome, "tesseract-ocr-kor" in result.error) == ("inconclusive", True)
    with pytest.raises(everyframe.EveryframeError, match="tesseract-ocr-kor"):
        everyframe.text(video, language=["ko"])
    (part,) = [part for part in everyframe.doctor().parts if part.name == "ocr korean"]
    assert (part.status, "tesseract-ocr-kor" in part.remedy) == ("missing", True)


def test_a_letter_that_the_installed_model_lacks_is_not_called_absent():
    page("cyrillic")
    assert "(ѣ)" in SoughtText("хлѣбъ").blind_spot().reason


def test_a_cached_answer_loads_no_reader():
    video = recording("cyrillic")
    everyframe.when(video, "Заказ")
    code = "import sys, everyframe; print(everyframe.when(*sys.argv[1:]).outcome, *sys.modules)"
    code += "; print(open('/proc/self/maps').read())" * (sys.platform == "linux")
    said = subprocess.run([sys.executable, "-c", code, video, "Заказ"], capture_output=True, text=True, check=True)
    assert {"pass", "numpy", "av", "onnxruntime"} & set(said.stdout.split()) == {"pass"}
    assert "libtesseract" not in said.stdout


def test_an_allowed_text_is_read_in_its_own_script():
    video = recording("cyrillic", "Статус: 0 errors")
    rule = "forbid_text, words: errors, allow: {}"
    assert check(video, rule.format("'Статус: 0 errors'")).outcome == "pass"
    assert check(video, rule.format("'Ошибка: 0 errors'")).outcome == "fail"


def test_tesseract_leaves_the_threads_of_other_libraries_alone(monkeypatch):
    monkeypatch.delenv("OMP_THREAD_LIMIT", raising=False)
    tesseract._load_library.cache_clear()
    assert everyframe.ocr(write_image("page.png", page("greek")), language=["greek"]).blocks
    assert "OMP_THREAD_LIMIT" not in os.environ


@pytest.mark.parametrize("text", ["Payment failed", "Größe: 5 μm", "¡Błąd!", "支払いエラー"])
def test_text_that_the_bundled_recogniser_reads_needs_no_other(text):
    assert SoughtText(text).measure == Text()


@pytest.mark.parametrize(
    ("line", "confidence", "text", "is_doubted"),
    [
        ("การชำระเงินลัมเหลว", 0.99, "การชำระเงินล้มเหลว", True),
        ("فشلت عملية الدقع", 0.9, "فشلت عملية الدفع", True),
        ("Выключено", 0.98, "Включено", False),
        ("Заказ 4827 оформлен", 0.8, "Заказ 4821 оформлен", False),
        ("Заказ не оплачен", 0.8, "Заказ оплачен", False),
    ],
)
def test_a_line_that_may_be_misread_is_no_proof_of_absence(line, confidence, text, is_doubted):
    assert bool(SoughtText(text).possible_misreadings(index_of(line, confidence=confidence))) == is_doubted


def test_a_text_goes_on_to_the_left_in_hebrew():
    right, left = (
        TextTrack(text=text, confidence=1, span=Span(0, 1), places=[(0.0, Box(x, 10, 60, 18))])
        for text, x in [("התשלום", 90), ("נכשל", 10)]
    )
    search = TextSearch(TextIndex(tracks=[left, right]))
    assert (len(search.sightings("התשלום נכשל")), len(search.sightings("נכשל התשלום"))) == (1, 0)


@pytest.mark.parametrize(
    ("line", "text", "is_found"),
    [
        ("Invalid APl key", "invalid api key", True),
        ("Al assistant", "AI assistant", True),
        ("lssuer unknown", "Issuer unknown", True),
        ("Ask\nAl now", "Ask AI", True),
        ("Ошибка АРІ", "Ошибка API", True),
        ("כֵּן", "כן", True),
        ("Prices fall", "Prices FAIL", False),
        ("Prices FALL", "Prices fail", False),
        ("Total", "AI", False),
        ("Room l2", "Room 12", False),
        ("A1 assistant", "AI assistant", False),
        ("вода", "BODA", False),
    ],
)
def test_only_letters_that_are_drawn_alike_are_forgiven(line, text, is_found):
    index = index_of(*line.split("\n"))
    assert bool(TextSearch(index).sightings(text)) == bool(PatternSearch(index).sightings(text)) == is_found


@pytest.mark.parametrize(
    ("line", "confidence", "text", "is_found"),
    [
        ("Log ín", 0.93, "Log in", True),
        ("Politica", 0.95, "Política", True),
        ("Sí", 0.999, "Si", False),
        ("está", 0.8, "esta", False),
    ],
)
def test_an_accent_on_an_i_counts_where_it_was_read_surely(line, confidence, text, is_found):
    index = index_of(line, confidence=confidence)
    assert bool(TextSearch(index).sightings(text)) == bool(PatternSearch(index).sightings(text)) == is_found


@pytest.mark.parametrize("text", ["Home › Shop › Lamps", "Home > Shop > Lamps"])
@pytest.mark.parametrize("line", ["Home Shop Lamps", "Home > Shop Lamps", "Home > Shop > Lamps"])
def test_a_breadcrumb_is_found_however_its_arrows_were_read(line, text):
    search = TextSearch(index_of(line, "count 5"))
    assert len(search.sightings(text)) == 1
    assert not search.sightings("count > 5")


@pytest.mark.parametrize("has_metadata", [True, False])
def test_the_user_s_own_recogniser_reads_its_script(monkeypatch, has_metadata):
    # The bundled network with other labels: it takes the shapes of "Checkout" for Georgian letters.
    relabel = str.maketrans("Checkout", "აბგდევზთ")
    characters = "\n".join(read_alphabet(RECOGNISER)).translate(relabel)
    model = _parse_model(RECOGNISER.path().read_bytes())
    del model.metadata_props[:]
    if has_metadata:
        model.metadata_props.add(key="character", value=characters)
    else:
        Path("georgian.txt").write_text(characters, "utf-8-sig", newline="\r\n")
    Path("georgian.onnx").write_bytes(model.SerializeToString())
    video = write_video("run.mp4", [page()] * 2, fps=10)
    assert everyframe.when(video, "აბგდევზთ 17").outcome == "inconclusive"
    monkeypatch.setenv("EVERYFRAME_OCR_RECOGNISER", "georgian.onnx")
    assert everyframe.when(video, "აბგდევზთ 17").outcome == everyframe.when(video, "Checkout 17").outcome == "pass"
    assert everyframe.ocr(video, language=["custom"]).joined == "აბგდევზთ 17"


@pytest.mark.parametrize(
    ("fault", "said"), [("absent", "not a file"), ("text", "no usable"), ("short alphabet", "does not fit")]
)
def test_a_file_that_is_no_recogniser_is_named(monkeypatch, fault, said):
    if fault == "text":
        Path("model.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    elif fault == "short alphabet":
        model = _parse_model(RECOGNISER.path().read_bytes())
        next(entry for entry in model.metadata_props if entry.key == "character").value = "a\nb"
        Path("model.onnx").write_bytes(model.SerializeToString())
    monkeypatch.setenv("EVERYFRAME_OCR_RECOGNISER", "model.onnx")
    with pytest.raises(everyframe.EveryframeError, match=f"EVERYFRAME_OCR_RECOGNISER.*model.onnx.*{said}"):
        everyframe.ocr(write_image("page.png", page()), language=["custom"])
