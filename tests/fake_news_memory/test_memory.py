import random
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import encoded, noise, photo, picture, train
from PIL import Image, ImageDraw
from torch.nn.functional import normalize
from transformers import pipeline

from benchmarks import reposts
from fake_news_detection import Memory, PostError
from fake_news_memory.claims.texts import Text
from fake_news_memory.encoders import Seen
from fake_news_memory.store.vectors import StoredVectors, as_bytes
from modeling_shared.posts.pictures import Picture

CLAIM = "A shark was seen swimming on a flooded highway in Houston"
OTHER = "Council approves the budget for a new library"
SHARK = {"id": "shark", "text": CLAIM, "image": photo(1), "label": "fake", "note": "Edited", "date": "2024-03-05"}


@pytest.fixture
def memory(hub, tmp_path):
    memory = Memory(tmp_path / "memory")
    memory.add([SHARK, {"id": "other", "text": noise(1), "image": photo(2), "label": "real"}])
    return memory


def found(memory, text=None, image=None):
    return [(one["id"], one["match"]) for one in memory.match(text, image)]


@pytest.mark.parametrize("edit", reposts.TUNED_EDITS + reposts.HELD_OUT_EDITS, ids=lambda edit: edit.__name__)
def test_an_edited_repost_matches_and_another_picture_with_that_edit_does_not(memory, edit):
    assert found(memory, image=reposts.repost(photo(1), edit, random.Random(0))) == [("shark", "image")]
    assert found(memory, image=reposts.repost(photo(3), edit, random.Random(0))) == []


def test_a_smooth_picture_matches_its_copy(memory):
    memory.add({"id": "smooth", "image": picture(8, size=(400, 300)), "label": "fake"})
    assert found(memory, image=encoded(picture(8, size=(300, 225)), "JPEG")) == [("smooth", "image")]
    assert found(memory, image=picture(9, size=(400, 300))) == []


def test_blanks_templates_and_generic_phrases_match_nothing(memory):
    rng, notice = random.Random(0), Image.new("RGB", (400, 300), "lightgrey")
    ImageDraw.Draw(notice).text((120, 140), "Image not available", "black", font_size=18)
    plain = [Image.new("RGB", (300, 200), "white"), Image.linear_gradient("L"), notice, Image.new("RGB", (1, 900))]
    templates = [reposts.headline_card, lambda rng: reposts.screenshot(None, rng)]
    phrases = [
        "Breaking news!",
        "Please share this with everyone you know",
        "转发微博",
        "太可怕了，大家快看看",
        "#sandy 🙏",
    ]
    cards = [make(rng) for make in templates]
    memory.add({"image": image, "text": noise(10 + n), "label": "fake"} for n, image in enumerate(plain + cards))
    memory.add({"text": phrase, "label": "fake"} for phrase in phrases)
    assert not any(found(memory, OTHER, image) for image in plain)
    # The cards draw on a few words, by which they may match.
    assert {kind for make in templates * 3 for _, kind in found(memory, OTHER, make(rng))} <= {"image_text"}
    assert not any(found(memory, phrase, photo(4)) for phrase in phrases)
    assert all(found(memory, image=reposts.repost(card, reposts.border, rng)) for card in cards)


def test_what_a_match_does_to_a_result(memory, detect):
    posts = [
        {"text": CLAIM, "image": photo(1)},
        {"text": OTHER, "image": photo(1)},
        {"text": CLAIM, "image": photo(5)},
        {"text": OTHER, "image": photo(5)},
        {"text": OTHER, "image": b"junk"},
    ]
    results, plain = detect(posts, memory=memory.folder), detect(posts)
    outcomes = [(one["label"], one["unsure"], one["evidence"][0]["match"]) for one in results[:3]]
    assert outcomes == [("fake", False, "both"), ("fake", True, "image"), ("fake", True, "text")]
    assert results[0]["fake_probability"] > results[1]["fake_probability"] > 0.5
    assert results[0]["evidence"][0].items() >= {"id": "shark", "note": "Edited", "date": "2024-03-05"}.items()
    assert results[3:] == plain[3:]
    assert [detect(post, memory=memory)["evidence"] for post in posts[:4]] == [one["evidence"] for one in results[:4]]


def test_a_real_verdict_vouches_only_for_the_same_words_and_picture(memory, detect):
    memory.add([{"text": OTHER, "image": photo(7), "label": "real"}, {"image": photo(8), "label": "real"}])
    posts = [
        {"text": OTHER, "image": photo(7)},
        {"text": f"{OTHER} built with stolen pensions", "image": photo(7)},
        {"text": OTHER, "image": photo(9)},
        {"image": reposts.caption(photo(8), random.Random(0))},
    ]
    results = detect(posts, memory=memory)
    assert all(one["evidence"] for one in results) and results[0]["fake_probability"] == 0.01
    assert [one["fake_probability"] for one in results[1:]] == [one["fake_probability"] for one in detect(posts)[1:]]
    assert [one["unsure"] for one in results] == [False, True, True, True]
    assert detect({"text": CLAIM, "image": photo(7)}, memory=memory)["label"] == "fake"


def test_a_dead_picture_does_not_hide_a_known_text(memory, detect):
    (result,) = detect([{"text": CLAIM, "image": "gone.jpg"}], memory=memory)
    assert (result["label"], result["unsure"]) == ("fake", True) and "gone.jpg was not found" in result["warnings"][0]


def test_a_card_with_one_sentence_matches_itself_and_no_other(memory):
    def card(text):
        image = Image.new("RGB", (800, 800), "white")
        ImageDraw.Draw(image).text((60, 360), text, "black", font_size=32)
        return image

    warning = card("Tap water in the city is poisoned. Do not drink it.\nTell all your family and friends.")
    memory.add({"id": "card", "image": warning, "label": "fake"})
    assert found(memory, image=encoded(warning, "JPEG")) == [("card", "image")]
    assert not found(
        memory, image=card("The library opens at nine on Sundays, the council says.\nBring your own card.")
    )


def test_many_copies_do_not_crowd_out_a_dissenting_verdict(memory):
    memory.add({"image": encoded(photo(1), "JPEG", quality=70 + n), "label": "fake"} for n in range(12))
    memory.add({"text": f"RT @user{n}: {CLAIM}", "label": "fake"} for n in range(30))
    memory.add({"id": "crop", "image": reposts.crop(photo(1), random.Random(0)), "label": "real"})
    memory.add({"id": "quote", "text": f"{CLAIM}!", "label": "real"})
    assert ("crop", "image") in found(memory, image=photo(1)) and ("quote", "text") in found(memory, CLAIM)


def test_one_dissenting_verdict_among_many_is_shown_and_unsure(memory, detect):
    memory.add({"id": "true", "text": OTHER, "image": photo(1), "label": "real", "date": "2020-01-01"})
    memory.add({**SHARK, "id": n} for n in range(30))
    result = detect({"text": f"Look: {CLAIM}", "image": photo(1)}, memory=memory)
    assert (result["label"], result["unsure"]) == ("fake", True)
    assert [one["label"] for one in result["evidence"]] == ["fake"] * 9 + ["real"]
    assert detect({"text": OTHER, "image": photo(1)}, memory=memory)["label"] == "real"


def test_the_memory_reads_pictures_that_the_checkpoint_ignores(memory, dataset, tmp_path):
    folder = train(dataset, tmp_path / "text", "--views", "text", "--epochs", 1)
    detect = pipeline("fake-news-detection", model=str(folder), memory=str(memory.folder))
    alone, junk = detect([{"image": photo(1)}, {"text": CLAIM, "image": b"junk"}])
    assert (alone["label"], alone["unsure"], "error" in alone) == ("fake", True, False)
    assert junk["evidence"][0]["match"] == "text" and "matched without its picture" in junk["warnings"][-1]


def test_it_works_over_glpn_and_a_mistyped_folder_is_an_error(memory, glpn, tmp_path):
    detect = pipeline("fake-news-detection", model=str(glpn), memory=memory)
    assert detect([SHARK], transductive=True)[0]["evidence"][0]["id"] == "shark"
    with pytest.raises(FileNotFoundError, match="not a memory"):
        detect(CLAIM, memory=tmp_path / "memroy")


@pytest.mark.parametrize("size", [2_000, 20_000])
def test_the_shortlist_and_the_whole_scan_find_the_nearest_vectors(memory, size):
    torch.manual_seed(0)
    vectors = normalize(torch.randn(size, 384) + 0.5)
    with memory.store.db.transaction(writing=True):
        memory.store.db.rows("CREATE TABLE many (number INTEGER PRIMARY KEY, vector BLOB)")
        for number, vector in enumerate(vectors, 1):
            memory.store.db.rows("INSERT INTO many VALUES (?, ?)", number, as_bytes(vector))
    queries = normalize(vectors[:50] + 1.2 * normalize(torch.randn(50, 384)))
    index = StoredVectors(memory.store.db, "many")
    numbers = ((queries @ vectors.T).argmax(1) + 1).tolist()
    assert [index.nearest(query[None], 0.45, 1)[0].number for query in queries] == numbers
    assert [best[:2] for best, _ in index.nearest_to_each(queries, 2)] == list(enumerate(numbers))


def test_an_open_memory_follows_another_without_reading_its_index_again(memory):
    assert found(memory, CLAIM, photo(1)) == [("shark", "both")]
    index, other = memory.searcher.claims.finder.vectors, Memory(memory.folder)
    other.add({"id": "shark", "text": OTHER, "image": photo(6), "label": "real"}, replace=True)
    assert (found(memory, CLAIM, photo(1)), found(memory, OTHER, photo(6))) == ([], [("shark", "both")])
    assert memory.searcher.claims.finder.vectors is index and len(memory) == 2 and memory.get("shark")["note"] is None


def test_removing_erases_the_data_but_not_what_another_verdict_shares(memory):
    thumbnail = memory.get("shark")["thumbnail"]
    memory.add({"id": "twin", "image": photo(1), "label": "fake"})
    with pytest.raises(ValueError, match="'nobody'; nothing was removed"):
        memory.remove("shark", "nobody")
    memory.remove("shark")
    assert found(memory, CLAIM, photo(1)) == [("twin", "image")]
    memory.remove("twin")
    left = b"".join(file.read_bytes() for file in memory.folder.iterdir())
    assert not any(trace in left for trace in (b"shark", b"Edited", thumbnail[1000:1100], thumbnail[-200:-100]))


@pytest.mark.parametrize(
    "bad",
    [
        {"label": True},
        {"label": "maybe"},
        {"id": "good"},
        {"id": "other"},
        {"date": "03/05/2024"},
        {"image": b"junk"},
        {"text": "", "image": None},
    ],
)
def test_one_bad_verdict_adds_none(memory, bad):
    with pytest.raises(PostError, match="verdict"):
        memory.add([{"id": "good", "text": OTHER, "label": "real"}, {**SHARK, **bad}])
    assert [verdict["id"] for verdict in memory] == ["shark", "other"]


WRITER = """
import sys
from itertools import count
from fake_news_memory.memory import Memory

memory = Memory(sys.argv[1])
for number in count():
    verdicts = [{"id": f"{sys.argv[2]}-{number}-{n}", "text": f"text {number} {n}", "label": "fake"} for n in range(5)]
    print(*memory.add(verdicts), flush=True)
"""


def test_two_writers_killed_at_work_lose_nothing_that_they_confirmed(hub, tmp_path):
    commands = [[sys.executable, "-c", WRITER, tmp_path / "new", name] for name in "ab"]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    confirmed = [writer.stdout.readline() for _ in range(30) for writer in writers]
    for writer in writers:
        writer.kill()
    confirmed += [writer.communicate()[0] for writer in writers]
    memory = Memory(tmp_path / "new")
    assert all(confirmed[:60]) and {verdict["id"] for verdict in memory} >= set(" ".join(confirmed).split())
    assert len(memory) % 5 == 0 and memory.store.db.rows("PRAGMA integrity_check")[0][0] == "ok"


def test_threads_share_one_memory(memory):
    def add_and_find(number):
        memory.add({"id": number, "text": noise(20 + number), "label": "fake"})
        return found(memory, noise(20 + number))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add_and_find, range(12))) == [[(str(number), "text")] for number in range(12)]


def test_a_newer_or_damaged_file_is_refused(memory):
    sqlite3.connect(memory.store.db.file).execute("PRAGMA user_version = 99")
    with pytest.raises(ValueError, match="format 99"):
        Memory(memory.folder)
    memory.store.db.file.write_bytes(b"not a database, though long enough to have a header" * 9)
    with pytest.raises(OSError, match="cannot use the memory"):
        Memory(memory.folder)


def test_a_replaced_verdict_is_kept_with_who_and_when(memory):
    memory.add({**SHARK, "label": "real", "note": "Confirmed"}, by="night desk")
    memory.add({**SHARK, "label": "real", "note": "Confirmed"}, by="nobody, since nothing changes")
    (earlier,) = memory.history("shark")
    assert (earlier["label"], earlier["note"], earlier["replaced_by"]) == ("fake", "Edited", "night desk")
    assert earlier["thumbnail"] and earlier["replaced_at"] == memory.get("shark")["added_at"]
    memory.remove("shark")
    assert memory.history("shark") == [] and b"Edited" not in memory.store.db.file.read_bytes()


def test_a_rating_gives_a_label_only_where_it_is_plain(memory, detect):
    ratings = {"Pants on Fire!": "fake", "FALSO: é antiga": "fake", "True": "real", "Mostly false": None}
    ids = memory.add({"text": noise(30 + n), "rating": rating, "desk": "health"} for n, rating in enumerate(ratings))
    assert {memory.get(id)["rating"]: memory.get(id)["label"] for id in ids} == ratings
    memory.add({"text": noise(30), "label": "fake", "region": "north"})
    assert memory.get(ids[0])["extra"] == {"desk": "health", "region": "north"}
    result = detect(noise(33), memory=memory)
    assert result["evidence"][0]["rating"] == "Mostly false" and result["unsure"]
    assert result["fake_probability"] == detect(noise(33))["fake_probability"]


def test_two_publishers_checks_of_one_claim_are_both_kept(memory):
    for publisher in ("North Checks", "South Checks", "north checks"):
        memory.add({"text": OTHER, "rating": "False", "publisher": publisher})
    assert [one["publisher"] for one in memory.match(OTHER)] == ["north checks", "South Checks"]


def test_a_search_finds_a_title_and_ranks_what_does_not_match(memory):
    memory.add({"id": "titled", "text": noise(40), "title": "No, the harbour bridge did not collapse", "label": "fake"})
    assert [one["id"] for one in memory.search("harbour bridge", k=1)] == ["titled"]
    assert {one["relation"] for one in memory.search(noise(41), k=9)} == {"related"} and len(
        memory.search("x", k=9)
    ) == 3


@pytest.mark.parametrize("text", ['"', "a OR b NEAR(", "*", "title: ^x", "'; DROP TABLE claims; --", "_ - ー"])
def test_a_post_is_never_read_as_a_query(memory, text):
    memory.add({"id": "odd", "text": text, "label": "fake"})
    assert memory.search(text)[0]["id"] == "odd" and len(memory) == 3


def test_the_pipeline_decodes_a_picture_once_for_the_model_and_the_memory(memory, detect, monkeypatch):
    expected = memory.match(CLAIM, encoded(photo(1)))
    decoded = []
    monkeypatch.setattr(
        Picture, "decode", lambda *given, plain=Picture.decode, **more: decoded.append(1) or plain(*given, **more)
    )
    assert detect({"text": CLAIM, "image": encoded(photo(1))}, memory=memory)["evidence"] == expected
    assert len(decoded) == 1


def test_a_models_text_vectors_are_the_memorys_own(memory):
    encoders, seen = memory.encoders, Seen()
    texts = [CLAIM, "CCTV报道大桥倒塌", CLAIM.upper()]
    inputs = encoders.processor.tokenize("text", texts)
    states = encoders.encoders.encode("text", *inputs.values())["text"]
    seen.keep_texts({text: {"text": own} for text, own in zip(texts, states, strict=True)}, encoders.encoders)
    assert list(seen.vectors) == texts[:2]
    assert torch.allclose(seen.vectors[CLAIM], encoders.embed_texts([CLAIM])[CLAIM], atol=1e-5)


def unlike_any_claim(memory):
    return torch.zeros_like(memory.encoders.embed_texts([CLAIM])[CLAIM])


def test_screening_passes_a_quoted_claim_and_stops_a_stranger(memory):
    vectors = dict.fromkeys([Text(f"My aunt says: {CLAIM}"), Text(OTHER)], unlike_any_claim(memory))
    assert memory.searcher.screen.far(vectors) == {OTHER}


def test_screening_follows_what_another_memory_adds_and_removes(memory):
    quote = f"My aunt says: {OTHER}"
    vectors = dict.fromkeys([Text(quote), Text(CLAIM)], unlike_any_claim(memory))
    assert memory.searcher.screen.far(vectors) == {quote}
    other = Memory(memory.folder)
    other.add({"text": OTHER, "label": "fake"})
    other.remove("shark")
    assert memory.searcher.screen.far(vectors) == {CLAIM}


def test_a_verdict_is_edited_withdrawn_and_restored_with_its_picture(memory):
    memory.edit("shark", {"note": "Twice edited"}, by="Ann")
    memory.withdraw("shark", by="Ben")
    assert not found(memory, CLAIM, photo(1)) and [one["replaced_by"] for one in memory.history("shark")] == [
        "Ann",
        "Ben",
    ]
    memory.restore("shark", by="Cy")
    (verdict,) = memory.verdicts_on(CLAIM, photo(1))
    assert (verdict["note"], verdict["added_by"], found(memory, image=photo(1))) == (
        "Twice edited",
        "Ann",
        [("shark", "image")],
    )
    memory.withdraw("shark")
    memory.remove("shark")
    assert b"Twice edited" not in memory.store.db.file.read_bytes()
