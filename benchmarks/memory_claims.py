"""Whether the memory finds the fact-check behind a real post, and whether it is right when it is sure.

    python -m benchmarks.memory_claims --claims data/claims --memory runs/snopes --pheme data/pheme \\
        --reposted data/mediaeval data/pheme

It reads the test posts. To change a weight or a threshold, use `--split dev`, which reads none.
"""

import argparse
import random
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dataset_scripts.storage import read_dataset
from fake_news_memory.claims.judging import Relation
from fake_news_memory.claims.texts import Text
from fake_news_memory.decision import decide
from fake_news_memory.matches import Match
from fake_news_memory.memory import Memory
from fake_news_memory.posts import WrittenPost
from fake_news_memory.search import Found
from modeling_shared.posts.post import LABELS, REAL

from .fact_checks import Line, checkthat_memory, checkthat_tweets, memory_with, read_lines

HEADER = "| posts | n | MAP@5 | right check cited | cited as more than related | sure | without it, more than related |"


def look_up(memory: Memory, texts: Sequence[str]) -> list[Found]:
    return list(memory.look_up([WrittenPost.of(text) for text in texts], at_least=5))


def average_precision(found: Found, gold: list[str]) -> float:
    ranked = sorted(found.matches(), key=Match.rank, reverse=True)[:5]
    places = [place for place, match in enumerate(ranked, 1) if match.verdict["id"] in gold]
    return sum(hits / place for hits, place in enumerate(places, 1)) / len(gold)


def is_sure(found: Found) -> bool:
    return bool(found.evidence()) and not decide(found.evidence(), None)["unsure"]


def is_strong(evidence: Sequence[Match]) -> bool:
    return any(match.relation != Relation.RELATED for match in evidence)


def without(memory: Memory, ids: set[str], folder: Path) -> Memory:
    copy = Memory(shutil.copytree(memory.folder, folder, dirs_exist_ok=True))
    copy.searcher.judge = memory.searcher.judge  # So that its model is loaded once.
    copy.remove(*ids)
    return copy


def report(name: str, memory: Memory, posts: list[Line]) -> None:
    """Each post has its "text", and the ids of its "gold" checks."""
    texts = [post["text"] for post in posts]
    found = look_up(memory, texts)
    pairs = list(zip(found, (post["gold"] for post in posts), strict=True))
    cited_gold = [[match for match in one.evidence() if match.verdict["id"] in gold] for one, gold in pairs]
    sure = [bool(gold) for one, gold in zip(found, cited_gold, strict=True) if is_sure(one)]
    with tempfile.TemporaryDirectory() as folder:
        rest = without(memory, {id for post in posts for id in post["gold"]}, Path(folder))
        falsely_strong = [is_strong(one.evidence()) for one in look_up(rest, texts)]
    cells = [
        f"{np.mean([average_precision(one, gold) for one, gold in pairs]):.3f}",
        f"{np.mean(list(map(bool, cited_gold))):.3f}",
        f"{np.mean(list(map(is_strong, cited_gold))):.3f}",
        f"{sum(sure)} right of {len(sure)}",
        f"{np.mean(falsely_strong):.3f}",
    ]
    print("", name, len(posts), *cells, "", sep=" | ", flush=True)


def report_unrelated(memory: Memory, dataset: str, split: str) -> None:
    texts = [row.text for row in read_dataset(dataset).split(split) if row.label == REAL and row.post().text]
    evidence = [one.evidence() for one in look_up(memory, texts)]
    counts = f"{sum(map(bool, evidence))} have evidence, {sum(map(is_strong, evidence))} more than related"
    print(f"PHEME's {len(texts)} real {split} tweets: {counts}", flush=True)


def report_edits(memory: Memory, claims: Path, count: int) -> None:
    edits = read_lines(claims, "checkthat/edits")
    changing = {"negation", "named_entity_replacement"}
    for name, kinds in {
        "reworded": {edit["edit"] for edit in edits} - changing,
        "negated or renamed": changing,
    }.items():
        report(f"test2021, {name}", memory, _sample([edit for edit in edits if edit["edit"] in kinds], count))


def report_french(claims: Path, folder: Path, count: int) -> None:
    lines = read_lines(claims, "liar_new")
    verdicts = ({"id": str(line["example_id"]), "text": line["statement"], "rating": line["label"]} for line in lines)
    posts = [{"text": line["french"], "gold": [str(line["example_id"])]} for line in lines]
    report("French against English", memory_with(verdicts, folder), _sample(posts, count))


def report_politifact(claims: Path, folder: Path, count: int) -> None:
    lines = read_lines(claims, "politifact_ocr/claims")
    verdicts = ({"text": line["claim"], **{key: line[key] for key in ("id", "title", "rating")}} for line in lines)
    memory = memory_with(verdicts, folder)
    tweets = _sample(read_lines(claims, "politifact_ocr/queries"), count)
    report("PolitiFact tweets", memory, tweets)
    with_words = [{**tweet, "text": f"{tweet['text']}\n{tweet['ocr'] or ''}"} for tweet in tweets]
    report("the same, with their pictures' words", memory, with_words)


def report_sure(dataset: str, folder: Path, count: int) -> None:
    """Half of some posts are stored with their labels, as text, and the other half are looked up."""
    rows = _sample([row for row in read_dataset(dataset).split("test") if row.post().text], 2 * count)
    stored, new = rows[::2], rows[1::2]
    memory = memory_with(({"id": row.id, "text": row.text, "label": row.label} for row in stored), folder)
    # Only a post that holds a stored post's words can be sure, and the judge is slow.
    openings = [" ".join(Text(row.text).words[:8]) for row in stored]
    new = [row for row in new if any(opening in " ".join(Text(row.text).words) for opening in openings)]
    found = look_up(memory, [row.text for row in new])
    pairs = zip(found, new, strict=True)
    sure = [decide(one.evidence(), None)["label"] == LABELS[row.label] for one, row in pairs if is_sure(one)]
    print(
        f"{Path(dataset).name}, {len(stored)} stored and as many new: {sum(sure)} right of {len(sure)} sure", flush=True
    )


def _sample(items: list, count: int) -> list:
    return random.Random(0).sample(items, min(count, len(items)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claims", type=Path, required=True)
    parser.add_argument("--memory", type=Path, required=True, help="for the Snopes claims; kept for later runs")
    parser.add_argument("--pheme", required=True)
    parser.add_argument("--reposted", nargs="*", default=[], help="datasets whose test posts repeat one another")
    parser.add_argument("--split", choices=["dev", "test2021"], default="test2021")
    parser.add_argument("--sample", type=int, default=100, help="how many posts of each of the other sets")
    args = parser.parse_args()

    memory = checkthat_memory(args.claims, args.memory)
    print(HEADER)
    report(args.split, memory, checkthat_tweets(args.claims, args.split))
    report_unrelated(memory, args.pheme, "validation" if args.split == "dev" else "test")
    if args.split == "dev":
        return
    with tempfile.TemporaryDirectory() as folder:
        for number, dataset in enumerate(args.reposted):
            report_sure(dataset, Path(folder, str(number)), 6 * args.sample)
        report_edits(memory, args.claims, args.sample)
        report_french(args.claims, Path(folder, "french"), args.sample)
        report_politifact(args.claims, Path(folder, "politifact"), args.sample)


if __name__ == "__main__":
    main()
