"""How a post stands to a verdict, where its words and links alone decide. The texts are model-written."""

import pytest
import torch
from helpers import noise
from hypothesis import given
from hypothesis import strategies as st
from transformers import DebertaV2Config, DebertaV2Model

from fake_news_detection import Memory
from fake_news_memory.claims.inference import MAX_TOKENS, keep_positions
from fake_news_memory.claims.texts import Text
from fake_news_memory.claims.words import terms_of

CLAIM = "Ferry tickets contain a chip that records your conversations"
NOTICE = "Pensions rise +3% to $900 from March. Apply at https://pensions.gov.example/apply"
LONG = "After three days of repairs at the northern pumping station, tap water there is"


def outcome(folder, known, label, post):
    """The post's relation to that verdict, its probability where the model gave 0.4, and whether that is sure."""
    memory = Memory(folder)
    memory.add(
        [{"text": known, "label": label, "link": "https://checks.example/1"}, {"text": noise(1), "label": "real"}]
    )
    result = {"label": "real", "fake_probability": 0.4, "unsure": True, "evidence": [], "warnings": []}
    memory.revise([{"text": post}], [result])
    return next((one["relation"] for one in result["evidence"]), None), result["fake_probability"], not result["unsure"]


@pytest.mark.parametrize(
    ("known", "post"),
    [
        (CLAIM, f"RT @someone: {CLAIM.upper()}!!"),
        (CLAIM, CLAIM.replace("chip", "ch\u200bi\u00adp")),
        (CLAIM, CLAIM.replace("records", "r\u0435c\u043erds")),
        (CLAIM, CLAIM.replace("Ferry", "𝐅𝐞𝐫𝐫𝐲").replace("chip", "ᴄʜɪᴘ")),
        ("Le maire a fermé l’école", "Le maire a fermé l’école".encode().decode("cp1252")),
        ("这个医院卖假药", "這個醫院賣假藥"),
        ("ネコがしゃべった", "ﾈｺがしゃべった"),
        ("إغلاق 12 مدرسة", "إغـــلاق ١٢ مَدرسة"),
        (f"{LONG} poisoned", f"RT @someone: {LONG} poi…"),
        (f"{LONG} poisoned https://t.co/abcdef", f"RT @someone: {LONG} poisoned https://t.co/ab…"),
        (f"{LONG} poisoned https://t.co/abcdef", f"RT @someone: {LONG} poisoned https:/…"),
        ("Wow", "WOW!"),
        ("https://prize.example/win", "http://www.prize.example/win?utm_source=chat"),
    ],
)
def test_what_reads_the_same_is_a_sure_copy(hub, tmp_path, known, post):
    assert outcome(tmp_path, known, "fake", post) == ("copy", 0.99, True)


@pytest.mark.parametrize(
    ("known", "post"),
    [
        (NOTICE, NOTICE.replace("pensions.gov", "pensions-gov")),
        (NOTICE, NOTICE.replace("+3", "-3")),
        (NOTICE, NOTICE.replace("$", "€")),
        (NOTICE, NOTICE.replace("900", "9.00")),
        (NOTICE, NOTICE.replace("March", "October")),
        ("Rovers defeated Wanderers in the county final", "Wanderers defeated Rovers in the county final"),
        (NOTICE, NOTICE.replace("pensions.gov", "pensions-gov") + "..."),
        ("Donate to the harbour relief fund via @harbour", "Donate to the harbour relief fund via @harb0ur"),
        ("No pupils were hurt in the laboratory fire", "No. Pupils were hurt in the laboratory fire"),
        (f"{LONG} drinkable again", f"RT @council: {LONG} poisoned..."),
        ("No, seatbelts save lives on motorways", "No seatbelts save lives on motorways"),
        ("शहर में कल से दाल का दाम कम होगा", "शहर में कल से दिल का दाम कम होगा"),
    ],
)
def test_a_changed_fact_differs_and_a_real_verdict_does_not_vouch_for_it(hub, tmp_path, known, post):
    assert outcome(tmp_path / "changed", known, "real", post) == ("differs", 0.4, False)
    assert outcome(tmp_path / "same", known, "real", known) == ("copy", 0.01, True)


@pytest.mark.parametrize(
    ("post", "expected"),
    [
        (f"Please share: {CLAIM}", ("repeats", 0.99, True)),
        (f"{CLAIM}?", ("disputes", 0.4, False)),
        (f"{CLAIM} 🤡", ("disputes", 0.4, False)),
        (f"{CLAIM} https://checks.example/1", ("disputes", 0.4, False)),
        ("See https://checks.example/1", ("disputes", 0.4, False)),
        (noise(2), (None, 0.4, False)),
    ],
)
def test_what_is_said_around_a_fake(hub, tmp_path, post, expected):
    assert outcome(tmp_path, CLAIM, "fake", post) == expected


@pytest.mark.parametrize(
    ("known", "post"),
    [
        ("No vaccines are safe for small children", "No, vaccines are safe for small children"),
        ("Look at this https://t.co/aaa111", "Look at this https://t.co/zzz999"),
    ],
)
def test_a_fakes_words_that_say_something_else_do_not_take_its_label(hub, tmp_path, known, post):
    assert outcome(tmp_path, known, "fake", post)[1:] == (0.4, False)


def test_a_real_notice_does_not_shield_the_scam_that_copies_it(hub, tmp_path):
    scam = NOTICE.replace("pensions.gov", "pensions-gov")
    Memory(tmp_path).add({"text": f"Good news! {NOTICE.partition(' at ')[0]} at", "label": "fake"})
    assert outcome(tmp_path, NOTICE, "real", scam)[1:] == (0.8, False)


def test_a_claim_at_the_end_of_a_long_forward_is_cited_but_not_sure(hub, tmp_path):
    relation, _, is_sure = outcome(
        tmp_path, CLAIM, "fake", "\n".join([*(f"{noise(n)}." for n in range(10, 40)), CLAIM])
    )
    assert relation and not is_sure


def test_a_post_that_is_only_a_fakes_link_cites_it(hub, tmp_path):
    link = "https://prize.example/win"
    assert outcome(tmp_path, f"{CLAIM} {link}", "fake", link) == ("repeats", 0.8, False)


def test_the_words_that_differ_are_named_and_an_exact_match_comes_first(hub, tmp_path):
    memory = Memory(tmp_path)
    memory.add({"id": "notice", "text": NOTICE, "label": "real", "date": "2024-01-01"})
    forged = NOTICE.replace("900", "90")
    assert memory.match(forged)[0]["differences"] == [{"verdict": "900", "post": "90"}]
    memory.add({"id": "forged", "text": forged, "label": "fake", "date": "2020-01-01"})
    assert [memory.match(text)[0]["id"] for text in (forged, NOTICE)] == ["forged", "notice"]


@given(st.text(max_size=200))
def test_any_text_can_be_read_and_is_found_by_its_own_keys(written):
    text = Text(written)
    assert all(text.parts) and not any('"' in term or " " in term for term in terms_of(text.plain))
    assert not text.words or text.stored_keys() & text.sought_keys()


@torch.no_grad()
def test_keeping_the_positions_changes_no_inference():
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    positions = {"relative_attention": True, "share_att_key": True, "position_buckets": 256}
    config = DebertaV2Config(vocab_size=50, pos_att_type=["p2c", "c2p"], initializer_range=0.3, **sizes, **positions)
    model = DebertaV2Model(config).eval()
    batches = [torch.randint(50, shape) for shape in [(1, 9), (3, MAX_TOKENS), (1, 9)]]
    plain = [model(batch).last_hidden_state for batch in batches]
    keep_positions(model)
    torch.testing.assert_close([model(batch).last_hidden_state for batch in batches], plain)
    assert model.encoder.layer[0].attention.self.key_proj.positions.shape == (1, 512, 32)
