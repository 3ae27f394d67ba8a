"""Changed pictures, their words, collages, and posts with several pictures."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import encoded, json_lines, noise, photo, write_csv
from PIL import Image, ImageDraw, ImageOps

from benchmarks.pictures import forging
from fake_news_detection import Memory, PostError
from fake_news_memory.pictures import ocr
from fake_news_memory.pictures.lines import Line, all_words, main_words

CLAIM = "The harbour bridge collapsed at dawn with forty cars on it"
NEWS = "12 injured as march ends in the city centre"


@pytest.fixture
def memory(hub, tmp_path):
    return Memory(tmp_path / "memory")


def outcome(result):
    return result["label"], result["unsure"], [(one["id"], one["relation"]) for one in result["evidence"]]


def patched(image):
    forged = image.copy()
    forged.paste(photo(99).crop((0, 0, 64, 48)), (192, 48))
    return forged


def test_a_patch_is_boxed_and_each_of_original_and_forgery_keeps_its_verdict(memory, detect):
    memory.add({"id": "original", "text": NEWS, "image": photo(1), "label": "real"})
    post = {"text": NEWS, "image": encoded(patched(photo(1)), "JPEG")}
    result = detect(post, memory=memory)
    assert result["unsure"] and result["fake_probability"] == detect(post)["fake_probability"]
    (box,) = result["evidence"][0]["boxes"]
    assert box == {"image": 0, "change": "altered", "box": pytest.approx([0.6, 0.2, 0.8, 0.4], abs=0.07)}

    memory.add({"id": "forgery", "text": NEWS, "image": patched(photo(1)), "label": "fake"})
    assert outcome(detect(post, memory=memory)) == ("fake", False, [("forgery", "copy"), ("original", "differs")])
    genuine = detect({"text": NEWS, "image": encoded(photo(1), "JPEG")}, memory=memory)
    assert outcome(genuine) == ("real", False, [("original", "copy"), ("forgery", "differs")])


@pytest.mark.parametrize("copy", [forging.plain_copy, forging.toned_copy])
def test_resizing_recompression_and_tone_leave_a_copy(memory, copy):
    memory.add({"id": "a", "image": photo(1, (480, 360)), "label": "real"})
    assert memory.match(image=copy(photo(1, (480, 360)), random.Random(0)))[0]["relation"] == "copy"


def test_an_edited_repost_of_a_fake_is_fake_and_says_what_was_added(memory, detect):
    memory.add({"id": "a", "image": photo(1), "label": "fake"})
    taller = ImageOps.expand(photo(1), (0, 80, 0, 0), "white")
    ImageDraw.Draw(taller).text((20, 20), "UNREAL", "black", font_size=36)
    added, mirrored = detect([{"image": taller}, {"image": ImageOps.mirror(photo(1))}], memory=memory)
    assert outcome(added) == outcome(mirrored) == ("fake", True, [("a", "differs")])
    boxes = {one["change"]: one["box"] for one in added["evidence"][0]["boxes"]}
    assert boxes.keys() == {"added", "reframed"} and boxes["added"][3] < 0.25
    assert boxes["reframed"] == pytest.approx([0, 0.25, 1, 1], abs=0.02)
    assert [one["change"] for one in mirrored["evidence"][0]["boxes"]] == ["reframed"]


def test_a_changed_word_or_digit_is_named(memory):
    memory.add({"id": "tv", "image": forging.with_banner(photo(1), NEWS), "label": "real"})
    (entry,) = memory.match(image=forging.with_banner(photo(1), NEWS.replace("injured", "killed")))
    assert (entry["relation"], entry["differences"]) == ("differs", [{"verdict": "injured", "post": "killed"}])
    for seed in range(3):  # In a phone's screenshot, a digit is a few pixels of the thumbnail.
        original, forged = forging.digit_in_a_screenshot(photo(2 + seed), photo(9), CLAIM, random.Random(seed))
        memory.add({"id": seed, "image": original, "label": "real"})
        relations = [memory.match(image=encoded(one, "JPEG"))[0]["relation"] for one in (original, forged)]
        assert relations == ["copy", "differs"]


def test_a_template_with_other_words_does_not_take_a_fakes_label(memory, detect):
    memory.add({"id": "meme", "image": forging.with_banner(photo(1), CLAIM), "label": "fake"})
    post = {"image": forging.with_banner(photo(1), "Happy birthday grandma, lunch on Sunday")}
    result = detect(post, memory=memory)
    assert result["unsure"] and result["fake_probability"] == detect(post)["fake_probability"]


def test_words_are_searched_from_a_picture_and_in_one(memory, detect):
    memory.add({"id": "claim", "text": CLAIM, "label": "fake"})
    memory.add({"id": "card", "image": forging.with_banner(photo(1), NEWS), "label": "fake"})
    in_post, in_verdict = detect([{"image": forging.with_caption(photo(2), CLAIM)}, {"text": NEWS}], memory=memory)
    assert outcome(in_post) == ("fake", True, [("claim", "repeats")])
    assert outcome(in_verdict) == ("fake", True, [("card", "repeats")])
    assert (in_post["image_text"], in_verdict.get("image_text"), memory.get("card")["image_text"]) == (
        CLAIM,
        None,
        NEWS,
    )
    assert in_post["evidence"][0]["match"] == "image_text"
    assert "image_text" not in detect({"image": forging.with_caption(photo(2), CLAIM)})
    memory.remove("card")
    assert not memory.match(NEWS) and b"injured" not in memory.store.db.file.read_bytes()


def test_chinese_is_read_and_nothing_is_reported_to_onnx_runtimes_maker(memory):
    memory.add({"id": "water", "text": "城东水库的自来水被人投毒今晚千万不要饮用", "label": "fake"})
    assert [one["id"] for one in memory.match(image=Path(__file__).with_name("chinese_card.png"))] == ["water"]
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_a_picture_is_read_once_and_one_with_no_text_not_at_all(memory, monkeypatch):
    reader, read = memory.encoders.reader, []
    monkeypatch.setattr(reader, "_read", lambda *given, plain=reader._read: read.append(given) or plain(*given))
    for image in [forging.with_banner(photo(1), NEWS), Image.linear_gradient("L")] * 2:
        memory.match(image=image)
    assert len(read) == 1


def test_a_screenshots_small_print_is_not_its_claim():
    lines = [
        Line("Riverton County Daily", 1, (0.1, 0.05, 0.4, 0.12)),
        Line("Polling stations close at noon", 1, (0.1, 0.3, 0.9, 0.38)),
        Line("across the county", 1, (0.1, 0.4, 0.5, 0.48)),
        Line("9:41 AM · Nov 2, 2026 · 1.2M Views 842 Reposts", 1, (0.1, 0.8, 0.9, 0.86)),
    ]
    assert main_words(lines) == all_words(lines).splitlines()[1] == "Polling stations close at noon across the county"


@pytest.mark.parametrize("seed", range(4))
def test_a_panel_of_a_collage_is_found(memory, seed):
    memory.add([{"id": "panel", "image": photo(1), "label": "fake"}, {"image": photo(20), "label": "fake"}])
    collage = forging.collage(photo(1), [photo(n) for n in range(2, 8)], random.Random(seed))
    assert [(one["id"], one["relation"]) for one in memory.match(image=collage)] == [("panel", "differs")]


def test_the_model_follows_the_riskiest_picture(detect):
    images = [photo(n) for n in range(3)]
    alone = [detect({"text": NEWS, "image": image})["fake_probability"] for image in images]
    for key in ("image", "images"):
        before, result, after = detect(["before", {"id": 7, "text": NEWS, key: [None, *images]}, "after"], batch_size=2)
        assert result["fake_probability"] == pytest.approx(max(alone), abs=1e-5)
        assert (result["id"], result["riskiest_image"]) == (7, alone.index(max(alone))) and "id" not in after | before
    for bad, cause in {"gone.jpg was not found": [photo(1), "gone.jpg"], "limit is 20": [photo(1)] * 21}.items():
        with pytest.raises(PostError, match=bad):
            detect({"text": NEWS, "images": cause})


def test_a_real_post_with_a_fake_picture_more_is_fake(memory, detect):
    memory.add({"id": "real", "text": NEWS, "image": photo(1), "label": "real"})
    memory.add({"id": "fake", "text": noise(1), "image": photo(2), "label": "fake"})
    posts = [{"text": NEWS, "images": [photo(1), second]} for second in (photo(2), photo(3), "gone.jpg")]
    with_fake, with_new, with_lost = detect(posts, memory=memory)
    assert outcome(with_fake) == ("fake", True, [("real", "differs"), ("fake", "related")])
    assert with_new["evidence"][0]["boxes"] == [{"image": 1, "change": "added", "box": [0, 0, 1, 1]}]
    assert with_new["unsure"] and with_lost["unsure"]


def test_a_verdict_has_all_of_its_pictures(memory, detect):
    memory.add({"id": "both", "images": [photo(1), photo(2)], "label": "fake"})
    both, one = detect([{"images": [photo(2), photo(1)]}, {"image": photo(2)}], memory=memory)
    assert outcome(both) == ("fake", False, [("both", "copy")]) and outcome(one) == (
        "fake",
        True,
        [("both", "repeats")],
    )
    memory.add({"id": "both", "image": photo(2), "label": "real"}, replace=True)
    assert len(memory.history("both")[0]["thumbnails"]) == 2 and not memory.match(image=photo(1))


@pytest.mark.parametrize(
    "cell", ["a.png|b.png", "a.png; b.png", "a.png, b.png", "['a.png', 'b.png']", '["a.png","b.png"]']
)
def test_a_table_lists_pictures_and_an_export_keeps_them(cell, cli, checkpoint, tmp_path):
    for name, seed in {"a.png": 1, "b.png": 2}.items():
        photo(seed).save(tmp_path / name)
    table = write_csv(tmp_path / "posts.csv", [{"text": NEWS, "Images": cell, "label": "fake"}])
    cli("memory", "add", table, "--memory", tmp_path / "first")
    cli("memory", "export", tmp_path / "export.csv", "--memory", tmp_path / "first")
    assert "1 unchanged" in cli("memory", "add", tmp_path / "export.csv", "--memory", tmp_path / "first").out
    cli("memory", "add", tmp_path / "export.csv", "--memory", tmp_path / "second")
    (result,) = json_lines(cli("detect", table, "--model", checkpoint, "--memory", tmp_path / "second").out)
    assert result["evidence"][0]["relation"] == "copy" and "riskiest_image" in result


def test_stored_thumbnails_gain_their_words_and_say_where_they_are_too_small(memory, caplog, monkeypatch):
    page = Image.new("RGB", (1000, 1400), "white")
    ImageDraw.Draw(page).text((40, 100), "\n\n".join([CLAIM] * 8), "black", font_size=12)
    verdicts = [{"id": "tv", "image": forging.with_banner(photo(1), NEWS)}, {"id": "page", "image": page}]
    memory.add(verdict | {"label": "fake"} for verdict in verdicts)
    memory.store.db.rows("UPDATE pictures SET lines = NULL, image_text = NULL, claim = NULL, is_partly_read = NULL")
    monkeypatch.setattr("fake_news_memory.upgrading.logger.handlers", [caplog.handler])

    migrated = Memory(memory.folder)
    assert migrated.match(NEWS)[0]["id"] == "tv" and "1 stored thumbnails are too small" in caplog.text
    assert not migrated.get("tv")["warnings"] and "too small" in migrated.get("page")["warnings"][0]
    migrated.add(verdicts[1] | {"label": "fake"})
    assert not migrated.get("page")["warnings"] and CLAIM in migrated.get("page")["image_text"]


def test_a_pictures_words_outlast_a_withdrawal_and_an_edited_export(memory):
    page = Image.new("RGB", (1000, 1400), "white")
    ImageDraw.Draw(page).text((40, 100), CLAIM, "black", font_size=13)
    memory.add({"id": "a", "image": page, "label": "fake"})
    words = memory.get("a")["image_text"]
    memory.withdraw("a")
    Memory(memory.folder).restore("a")
    memory.add({"id": "a", "image": memory.get("a")["thumbnail"], "label": "fake", "note": "from an export"})
    (verdict,) = memory.verdicts_on(image=page)
    assert "harbour bridge" in words and (verdict["image_text"], verdict["note"]) == (words, "from an export")


def test_boxes_name_a_picture_by_its_place_in_the_post(memory, detect):
    memory.add({"image": photo(1), "label": "fake"})
    (result,) = detect([{"images": ["gone.jpg", patched(photo(1))]}], memory=memory)
    assert {one["change"]: one["image"] for one in result["evidence"][0]["boxes"]} == {"altered": 1, "added": 0}


@pytest.mark.parametrize(
    ("sizes", "is_searched"),
    [([], False), ([(30, 28)], False), ([(90, 20)], True), ([(20, 90)], True), ([(30, 28), (30, 28)], True)],
)
def test_only_a_lone_squarish_mark_is_not_searched_for_words(sizes, is_searched):
    marks = np.array([[(0, 0), (width, 0), (width, height), (0, height)] for width, height in sizes])
    assert ocr._may_be_words(marks) == is_searched


def test_small_print_beside_a_large_photo_is_read_even_if_a_glance_finds_none(memory, monkeypatch):
    monkeypatch.setattr(ocr, "_may_be_words", lambda marks: False)
    screenshot, _ = forging.word_in_a_screenshot(photo(2), photo(9), CLAIM, random.Random(0))
    screenshot.paste(photo(3, (980, 200)), (50, 1560))
    memory.add({"id": "a", "image": screenshot, "label": "real"})
    assert "harbour bridge" in memory.get("a")["image_text"]
