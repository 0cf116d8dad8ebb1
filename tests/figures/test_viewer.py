"""The page, used in real browsers. One test runs every step, so that each browser starts once."""

import shutil
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

import codebook_core as vt
from codebook_core.figures.head import front_parts, head_parts
from codebook_core.figures.outline import TONGUES
from codebook_core.figures.page import VIEW
from codebook_core.tract.gaps import shapes_to_gaps
from codebook_core.tract.parameters import PARAMETERS
from tests.figures import browsers, tracks
from tests.figures.tracks import BURST, HOSTILE, SHAPES
from tests.figures.viewer import PHONE, SIDEWAYS, Viewer
from tests.helpers import write_csv

TONGUE = '[data-part="tongue"]'


@pytest.fixture(scope="module")
def pages(tmp_path_factory, burst):
    folder, sensors = tmp_path_factory.mktemp("pages"), tracks.sensors()
    write_csv(folder / "ann.csv", list(sensors), np.column_stack(list(sensors.values())))
    arpabet = tracks.tokens((3, 1, 1, 1)) | {"vowel": np.array(["UW1", "AA1", "AA2", "AE1"])}
    arpabet["speaker"] = np.array(["ann", "ann", "bob", "bob"])
    solved = vt.invert({"F1": [300], "F2": [2200], "F3": [2900]}, tokens=True, solutions=2)
    wrong = tracks.sentence(120)
    wrong["match"] = np.where(wrong["time"] % 1.12 < 0.4, 0.1, 1)
    bare = {x: tracks.track()[x] for x in ("time", *PARAMETERS)}
    for name, inputs, options in (
        ("pea", [tracks.pea((0.39, 0.44)), tracks.pea((0.31, 0.34), 0.1)], {"second_audio": burst}),
        ("wrong", [wrong], {}),
        ("bare", [bare], {}),
        ("crowd", [tracks.crowd()], {"name": ["vowels"]}),
        ("one", [tracks.lesson()], {"audio": burst, "reference": folder / "ann.csv"}),
        ("long", [tracks.sentence()], {}),
        ("two", [tracks.lesson(), tracks.slower()], {"name": ["Ann", "Bob"]}),
        ("heard", [tracks.unlabelled(tracks.track()), tracks.slower()], {}),
        ("chart", [tracks.tokens(), arpabet], {}),
        ("solved", [solved], {}),
    ):
        vt.plot(*inputs, output=folder / f"{name}.html", title=HOSTILE, **options)
    page = (folder / "solved.html").read_text("utf-8")
    (folder / "unreadable.html").write_text(page.replace("await ", "too new "), "utf-8")
    return folder


def the_head_is_the_still_pictures_and_its_values_can_be_read(viewer):
    viewer.open("one")
    assert viewer.time == 0.65  # the middle of the low match
    viewer.browser.drag(viewer.place("ɑ", 0.6))
    assert viewer.time == pytest.approx(0.68, abs=0.005) and not viewer.text("#about")
    side = head_parts(SHAPES[1], 0)
    for name, points in (side | front_parts(SHAPES[1], side)).items():
        assert viewer.part(name) == pytest.approx(points.clip(*VIEW), abs=0.04)
    assert viewer.attribute(TONGUE, "fill") == [TONGUES[None][0]]
    assert viewer.text(".label") == "ɑ: low match" and viewer.text(".tier .low") == "ɑ"
    first = vt.synth(tracks.tokens()).formants[1, 0]
    assert float(viewer.text(".reading").split()[2]) == pytest.approx(first, abs=1)
    height = float(viewer.attribute(".measured", "cy")[0])

    viewer.press("ArrowDown")
    assert viewer.attribute(TONGUE, "fill") == [TONGUES[None][1]]
    assert "a guess" in viewer.text(".moment") and "shifted sensor" in viewer.text(".reading")
    assert "own offset" in viewer.text("#legend") and "measured" not in viewer.text("section")
    assert float(viewer.attribute(".measured", "cy")[0]) - height == pytest.approx(2.7, abs=0.5)


def a_saved_frame_is_flat_and_keeps_text_and_keys(viewer):
    assert viewer.js("document.title") == viewer.text("h1") == HOSTILE and not viewer.each("b")
    viewer.press("d")
    picture = ElementTree.fromstring(viewer.js("saved.text()"))
    assert {x.tag.split("}")[1] for x in picture.findall(".//*")} == {
        "g",
        "path",
        "circle",
        "text",
        "rect",
    }
    paper = [picture[0].get(name) for name in ("width", "height", "fill")]
    assert paper == [*picture.get("viewBox").split()[2:], "white"]
    texts = [text.text for text in picture.findall(".//{*}text")]
    assert {HOSTILE, "○ sensors of ann.csv,", "each with its own offset:"} <= {*texts}
    assert "● estimated points on the tongue, lips and jaw" in texts
    assert viewer.js("names") == ["vocal tract script b $title 0.950 s.svg"]
    assert [picture.find(".//{*}path[@data-part='tongue']").get("d")] == viewer.attribute(
        TONGUE, "d"
    )


def panels_spare_the_mouth_and_controls_leave_the_keys_alone(viewer):
    viewer.click("#choose")
    assert viewer.boxes("#channels")[0, 0] >= viewer.boxes("#heads")[0, [0, 2]].sum()
    viewer.click("#channels label")
    viewer.press("Home", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", " ")
    assert viewer.text("#play") == "Pause" and viewer.each("#channels input", "e.checked")[0]
    viewer.press(" ", "Escape", "Home")
    gap = shapes_to_gaps(SHAPES).lip_aperture[0]
    assert float(viewer.each(".channel .reading")[0]) == pytest.approx(gap, abs=0.06)
    assert not viewer.each(".panel")
    viewer.choose("speed", "1×")
    viewer.press("ArrowRight", "ArrowRight", "?")
    assert viewer.time == 0.22 and "Download the head as SVG" in viewer.text("#keys")
    viewer.click("h1")
    assert not viewer.each(".panel")
    width = viewer.boxes('[title="i"]')[0, 2]
    viewer.press("Home", "+")
    assert viewer.boxes('[title="i"]')[0, 2] == pytest.approx(2 * width, rel=0.02)
    viewer.press("End")
    assert viewer.each("#cursor")
    viewer.press("-")


def the_sound_keeps_the_recordings_clock_and_pitch(viewer):
    viewer.press("Home", " ", " ")
    time, samples = viewer.played()
    assert 0.2 + time[np.abs(samples) > 0.3][[0, -1]] == pytest.approx(BURST, abs=0.001)
    viewer.choose("speed", "¼×")
    viewer.click(".tier .low")
    time, samples = viewer.played()
    assert viewer.js("played.loop") and time[-1] == pytest.approx(1.2, abs=0.001)
    assert 0.5 + time[np.abs(samples) > 0.3][[0, -1]] / 4 == pytest.approx(BURST, abs=0.015)
    assert np.abs(np.fft.rfft(samples)).argmax() / 1.2 == pytest.approx(1000, abs=10)
    viewer.press("r", "s", "s")  # the resynthesis, at full speed
    time, samples = viewer.played()
    assert "resynthesis" in viewer.text(".heading") and samples[time < 0.09].std() > 0.01
    viewer.press("Escape")


def a_word_or_any_stretch_loops_and_stays_framed(viewer):
    viewer.click('[title="two"]')
    assert viewer.played()[0][-1] == pytest.approx(0.595, abs=0.001)
    viewer.browser.drag(viewer.place("i"), viewer.place("ɑ", 0), viewer.place("ɑ"))
    assert viewer.text("#play") == "Loop" and viewer.time == pytest.approx(0.65, abs=0.005)
    viewer.press(" ", *"++++")
    assert viewer.js("played.loop") and viewer.played()[0][-1] == pytest.approx(0.3, abs=0.005)
    assert viewer.boxes("#looped") == pytest.approx(viewer.boxes("#rows"), abs=1)
    viewer.press("Escape", *"----", "Home", *["Shift+ArrowRight"] * 5, " ")
    assert viewer.played()[0][-1] == pytest.approx(0.05, abs=0.001)
    viewer.browser.drag(viewer.place("u"))
    assert viewer.text("#play") == "Play" and not viewer.each("#looped")


def selecting_and_looping_start_from_the_cursor_at_the_first_try(viewer):
    right = ["Shift+ArrowRight"] * 2
    viewer.press("Home", *right, *right, "ArrowLeft", *right)
    assert viewer.text("#selection") == "0.230–0.250 s (20 ms)"
    viewer.press("w", "ArrowDown", "End", "w")
    assert viewer.text("#selection") == "0.795–1.395 s (600 ms)"
    viewer.press(" ", "w")  # paused, within the same word
    assert viewer.text("#play") == "Pause"
    viewer.press("w")
    assert viewer.text("#play") == "Play" and not viewer.text("#selection")
    x, y = viewer.place("i")
    viewer.browser.drag((x, y), (x + 6, y))
    assert not viewer.each("#looped") and viewer.time == pytest.approx(0.35, abs=0.005)
    left, top, width, _ = viewer.boxes('[title="i"]')[0]
    viewer.browser.drag((left + width - 3, top + 9), (left + width + 3, top + 9))  # on to the next
    assert viewer.text("#selection") == "0.200–0.500 s (300 ms)"
    viewer.press("Escape")


def the_cursor_follows_the_sound(viewer):
    viewer.click(".tier .low")
    viewer.press(*"++++")
    framed = viewer.boxes(".tier .low")
    viewer.until("graphs.ariaValueNow > 0.65")
    viewer.until("graphs.ariaValueNow < 0.65")
    assert 0.5 <= viewer.time <= 0.8 and (viewer.boxes(".tier .low") == framed).all()
    viewer.press("Escape", " ")
    viewer.until("play.textContent === 'Play'")
    assert viewer.time == 1.39
    viewer.press(*"----")


def a_finger_selects_and_a_pinch_only_zooms(viewer):
    (x, y), touch = viewer.place("i"), viewer.browser.touch
    touch(y, [x], [x + 30], [viewer.place("u")[0]])
    viewer.until("play.textContent === 'Loop'")
    assert viewer.text(".label") == "u"
    touch(y, [x - 30])
    viewer.until("play.textContent === 'Play'")
    time = viewer.time
    touch(y, [x], [x + 40], [x + 40, x + 140], [x + 40, x + 300])  # the second finger is late
    viewer.until("!pan.disabled")
    assert viewer.time == time and not viewer.each("#looped")
    viewer.press("l")
    touch(y, [x], [x, x + 300], [x, x + 50])
    viewer.until("pan.disabled")
    assert viewer.text("#play") == "Pause"


def a_double_click_loops_a_held_key_saves_once_and_the_wheel_scrolls(viewer):
    page = viewer.browser.page
    viewer.open("one")
    for _ in range(2):
        page.dblclick('[title="two"]')
        assert viewer.text("#play") == "Pause" and viewer.text("#selection").startswith("0.795")
    viewer.press("Escape")
    for _ in range(3):
        page.keyboard.down("d")
    page.keyboard.up("d")
    assert len(viewer.js("names")) == 1
    page.mouse.move(*viewer.place("i"))
    viewer.js(
        "document.querySelectorAll('#channels input:not(:checked)').forEach((x) => x.click())"
    )
    assert not viewer.is_in_view(".plot.channel")
    page.mouse.wheel(0, 2000)
    viewer.until("legend.getBoundingClientRect().bottom < innerHeight")
    assert viewer.is_in_view(".plot.channel") and viewer.js("pan.disabled")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.keyboard.up("Control")
    viewer.until("!pan.disabled")


def a_slanting_swipe_scrolls_and_selects_nothing(viewer):
    for run in (8, 14):  # steep enough for the browser to take it, and not
        viewer.open("one", PHONE)
        time, (x, y) = viewer.time, viewer.place("i")
        viewer.swipe(*((x + run * n, y - 11 * n) for n in (0, 0.5, 1, 1.5, 2, 4, 6)))
        viewer.until("sheet.parentElement.scrollTop > 20")
        assert viewer.time == time and not viewer.each("#looped")


def a_lesson_opens_on_both_closures_and_plays_whoever_is_clicked(viewer):
    viewer.open("pea", SIDEWAYS)
    assert viewer.is_in_view(".tier .low")
    for keys in ((), ("Home", "ArrowDown")):  # which passes the pause
        viewer.press(*keys)
        assert [x.split(" · ")[0] for x in viewer.each(".moment")] == ["0.410 s", "0.320 s"]
        assert viewer.each(".channel .reading")[:2] == ["0.0", "0.0"]
    viewer.open("pea", PHONE)
    viewer.press(" ", " ")
    assert viewer.played()[0][-1] == pytest.approx(0.69, abs=0.001)  # the whole, from its start
    viewer.click(".tier .low")
    assert viewer.js("sound.value") == "recording: second" and viewer.js("played.loop")
    viewer.click('[title="i"]')
    assert viewer.js("sound.value") == "resynthesis: first"
    viewer.press("Escape", "End")
    observed, estimated = viewer.each(".sound .reading", "e.innerText")[:2]
    assert observed == "observed F1 301 · F2 2202 · F3 2903" and "–" not in estimated
    viewer.press("Home")
    assert viewer.each(".sound .reading")[1] == "estimated F1 – · F2 – · F3 –"


def low_matches_can_be_read_however_crowded(viewer):
    viewer.open("wrong", PHONE)
    viewer.press(*"-----")
    boxes, (left, _, width, _) = viewer.boxes(".tier .low"), viewer.boxes("#rows")[0]
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:] - 0.5
    assert len(boxes) > 40 and starts[:, 0].min() >= left - 1 and ends[:, 0].max() <= left + width
    for a, b in combinations(range(len(boxes)), 2):
        assert (ends[a] <= starts[b]).any() or (ends[b] <= starts[a]).any()
    assert all(viewer.each(".tier .low", "!e.disabled && e.scrollWidth <= e.clientWidth"))


def only_keys_that_work_are_listed(viewer):
    for name, keys in (("bare", ""), ("long", "L"), ("one", "LWR"), ("two", "LWRAO")):
        viewer.open(name)
        viewer.press("?")
        assert [x for x in viewer.each("dt") if x in "LWRAO"] == [*keys]
        assert ("↑ ↓" in viewer.each("dt")) == bool(keys)


def a_letter_chooses_its_vowel_which_stays_for_the_next_speaker(viewer):
    viewer.open("crowd", PHONE)
    letters = "#chart [paint-order] text"
    assert len(viewer.each(letters)) == 8
    for letter, (x, y, width, height) in zip(
        viewer.each(letters), viewer.boxes(letters), strict=True
    ):
        viewer.browser.drag((x + width / 2, y + height / 2))
        assert viewer.text(".label").split()[0] == letter
    viewer.choose("speaker", "ann")
    assert viewer.text(".label") == "u · speaker ann"
    assert viewer.text(".moment") == "row 4, observed F1 600 · F2 1900 Hz"
    assert np.ptp(viewer.boxes("[role=option]")[:, 0]) > 0.6 * PHONE[0]
    viewer.press("d")
    assert viewer.js("names") == ["vowels u speaker ann row 4.svg"]


def a_phone_opens_on_labels_that_can_be_read_under_a_large_head(viewer):
    viewer.open("long", PHONE)
    readable, slivers = (viewer.boxes(f".tier :{state}") for state in ("enabled", "disabled"))
    assert len(readable) >= 5 and readable[:, 2].min() >= 16 and readable[:, 3].min() >= 44
    assert viewer.boxes('[data-part="head"]')[0, 2] > 0.6 * PHONE[0]
    assert "are synthetic" in viewer.text("#about")
    viewer.press(*"---")
    x, y, width, height = viewer.boxes(".tier :disabled")[30]
    viewer.browser.drag((x + width / 2, y + height / 2))
    assert viewer.text("#play") == "Play" and viewer.time > 1 and len(slivers) < len(readable)
    viewer.open("long", PHONE)
    viewer.press("Tab")
    assert viewer.js("document.activeElement.id") == "save"
    viewer.press(*["Tab"] * 5)
    assert viewer.js("document.activeElement.closest('footer') !== null")
    viewer.click("#choose")
    assert viewer.boxes("#channels")[0, 1] >= viewer.boxes("#heads")[0, [1, 3]].sum()


def two_tracks_share_the_cursor_and_say_who_is_who(viewer):
    viewer.open("two")
    viewer.browser.drag(viewer.place("ɑ", 0.2))
    assert viewer.each(".label") == ["ɑ: low match", "ɑ"] and viewer.text(".name") == "Ann Bob"
    assert float(viewer.each(".moment")[1].split()[0]) == pytest.approx(0.44, abs=0.01)
    assert viewer.attribute(TONGUE, "fill") == [TONGUES[0][0], TONGUES[1][0]]
    assert "Bob, ▬ its contacts, lower shading: its guesses" in viewer.text("#legend")
    _, top, _, height = viewer.boxes(".plot.channel")[0]
    assert viewer.lanes(top + height) == [True, False]
    assert np.diff(viewer.boxes(TONGUE)[:, 0]) > 100
    viewer.press("o")
    assert np.ptp(viewer.boxes(TONGUE), axis=0).max() < 6
    assert viewer.attribute(TONGUE, "fill")[1] == "none" and viewer.text(".name") == "■ Ann □ Bob"
    assert "□ is an outline, scaled × 1.00" in viewer.text("#heads")
    viewer.choose("sound", "resynthesis: Bob")
    viewer.press("l")
    assert viewer.played()[0][-1] == pytest.approx(0.7, abs=0.001)
    viewer.press("Escape")
    viewer.choose("align", "by time")
    viewer.browser.drag(viewer.place("i", 0.8))
    assert viewer.each(".label") == ["i", "ɑ"]
    viewer.press("End", "ArrowLeft")
    assert viewer.each(".moment") == ["ended", "1.880 s"]


def heard_phones_are_marked_as_estimates_and_align_nothing(viewer):
    viewer.open("heard")
    assert viewer.each(".heading.labels") == ["heard (estimate)"]
    assert viewer.each(".estimates button") == ["i", "a", "u"]
    borders = viewer.each(".tier button", "getComputedStyle(e).borderTopStyle")
    assert borders == ["dashed"] * 3 + ["solid"] * 4
    viewer.press("ArrowDown")
    assert viewer.each(".label") == ["a (estimate)", "ɑ"]
    assert viewer.js("[...align.options].map((x) => x.value)") == ["sound", "time"]
    viewer.press("l")
    assert viewer.played()[0][-1] == pytest.approx(0.3, abs=0.001)
    viewer.press("Escape")


def a_chart_pairs_filters_and_names_its_vowels(viewer):
    viewer.open("chart")
    i, a, u = (viewer.boxes(f"#token-0-{row}")[0] for row in (0, 1, 3))
    assert i[0] < a[0] and i[0] < u[0] and a[1] > max(i[1], u[1])
    assert viewer.each(".moment")[1] == "no such token"
    colours = viewer.attribute("[role=option]", "fill")
    assert len(set(colours)) == 5 and colours[3] == colours[4]
    viewer.click("#token-0-1")
    assert viewer.each(".label") == ["ɑ", "ɑ · speaker ann"]
    assert viewer.part("tongue", 1) == pytest.approx(head_parts(SHAPES[1], 0)["tongue"], abs=0.04)
    viewer.choose("speaker", "second: bob")
    assert viewer.attribute("[role=option]", "aria-label") == ["ɑ", "æ"]
    viewer.choose("vowel", "æ")
    viewer.press("o")
    assert viewer.each(".label") == ["", "æ · speaker bob"]
    assert viewer.attribute('[data-part="head"]', "fill")[-1] != "none"
    viewer.choose("vowel", "i")  # which he never said
    viewer.press("ArrowRight", "s")
    assert viewer.each(".label") == ["i", ""]
    viewer.check_looks()
    viewer.open("solved")
    viewer.click("#token-0-0")
    assert viewer.text(".label") == "alternative 1" and "alternative" in viewer.text("#legend")


@pytest.mark.parametrize("name", ["chromium", "firefox"])
def test_the_page_in_a_browser(name, request, tmp_path):
    if not (program := shutil.which(name)):
        pytest.skip(f"needs {name} on the PATH")
    with getattr(browsers, name)(program, tmp_path) as browser:
        viewer = Viewer(browser, request.getfixturevalue("pages"))
        the_head_is_the_still_pictures_and_its_values_can_be_read(viewer)
        a_saved_frame_is_flat_and_keeps_text_and_keys(viewer)
        panels_spare_the_mouth_and_controls_leave_the_keys_alone(viewer)
        the_sound_keeps_the_recordings_clock_and_pitch(viewer)
        a_word_or_any_stretch_loops_and_stays_framed(viewer)
        selecting_and_looping_start_from_the_cursor_at_the_first_try(viewer)
        the_cursor_follows_the_sound(viewer)
        if name == "chromium":
            a_finger_selects_and_a_pinch_only_zooms(viewer)
            a_double_click_loops_a_held_key_saves_once_and_the_wheel_scrolls(viewer)
            a_slanting_swipe_scrolls_and_selects_nothing(viewer)
        viewer.check_looks()
        a_lesson_opens_on_both_closures_and_plays_whoever_is_clicked(viewer)
        low_matches_can_be_read_however_crowded(viewer)
        only_keys_that_work_are_listed(viewer)
        a_letter_chooses_its_vowel_which_stays_for_the_next_speaker(viewer)
        a_phone_opens_on_labels_that_can_be_read_under_a_large_head(viewer)
        two_tracks_share_the_cursor_and_say_who_is_who(viewer)
        viewer.check_looks()
        heard_phones_are_marked_as_estimates_and_align_nothing(viewer)
        viewer.check_looks()
        a_chart_pairs_filters_and_names_its_vowels(viewer)
        assert browser.faults == []
        browser.goto((viewer.pages / "unreadable.html").as_uri())
        assert "needs a browser from 2023" in viewer.text("#notice") and not viewer.each("button")
