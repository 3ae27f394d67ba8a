"""Learn the memory's weights from CheckThat!'s training tweets, and write them into the package.

    python -m scripts.fit_memory --claims data/claims --posts data/posts --memory runs/snopes

It prints MAP@5 on the dev tweets, which it does not learn from. The test tweets are never read here.
"""

import argparse
import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.numpy import save
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from benchmarks.fact_checks import Line, checkthat_memory, checkthat_tweets, read_lines
from fake_news_memory.claims.finding import Candidate, ClaimFinder
from fake_news_memory.claims.likeness import FEATURES, unit
from fake_news_memory.claims.stance import remarks_in
from fake_news_memory.claims.texts import Text
from fake_news_memory.claims.weights import WEIGHTS_FILE, Weights
from fake_news_memory.memory import Memory

WIDTH = 384
FOLDS = 4
ADAPTER_STEPS = 100
ADAPTER_PULL = 0.01  # Towards the identity.
HARD_NEGATIVES = 6
RANK_PENALTY = 1e-4
# The chance is learned on each tweet's best candidates, which are those that could be cited.
CHANCE_CANDIDATES = 5
UNCHECKED_POSTS = 500
ADAPTED = FEATURES.index("adapted_cosine")


class Example(NamedTuple):
    text: Text
    vector: np.ndarray  # Of the passage that its best candidate fits.
    features: np.ndarray  # (candidates, FEATURES), best first
    claim_vectors: np.ndarray  # (candidates, WIDTH)
    is_gold: np.ndarray


def examples_of(tweets: list[Line], memory: Memory, weights: Weights) -> list[Example]:
    finder = ClaimFinder(memory.store.claims, weights)
    claim_of = {row["id"]: row["claim"] for row in memory.store.db.rows("SELECT id, claim FROM verdicts")}
    texts = [Text(tweet["text"]) for tweet in tweets]
    vectors = memory.encoders.embed_texts(part for text in texts for part in text.parts)
    examples = []
    for tweet, text in zip(tweets, texts, strict=True):
        candidates: list[Candidate] = finder.nearest(text, vectors)
        claims = [candidate.claim for candidate in candidates]
        features = np.stack([candidate.features for candidate in candidates])
        claim_vectors = memory.store.claims.vectors_of(claims).sum(1)
        is_gold = np.isin(claims, [claim_of[gold] for gold in tweet["gold"]])
        examples.append(Example(text, vectors[candidates[0].passage.text].numpy(), features, claim_vectors, is_gold))
    return examples


def unchecked_posts(folder: Path) -> list[Line]:
    """Real posts from AMG. Every CheckThat! tweet has a fact-check, and most posts in a feed have none."""
    real = [post["text"][:280] for post in read_lines(folder, "amg") if post["label"] == "real"]
    return [{"text": text, "gold": []} for text in random.Random(0).sample(real, UNCHECKED_POSTS) if Text(text).parts]


def fit_adapter(examples: list[Example]) -> np.ndarray:
    """A linear map that draws each tweet to its claim, and from the batch's other claims and its nearest wrong ones."""
    solved = [example for example in examples if example.is_gold.any()]
    tweets = torch.from_numpy(np.stack([example.vector for example in solved]))
    gold = torch.from_numpy(np.stack([example.claim_vectors[example.is_gold][0] for example in solved]))
    wrong = torch.from_numpy(np.stack([example.claim_vectors[~example.is_gold][:HARD_NEGATIVES] for example in solved]))
    adapter = torch.eye(WIDTH, requires_grad=True)
    optimizer = torch.optim.Adam([adapter], 1e-3)
    generator = torch.Generator().manual_seed(0)
    for _ in range(ADAPTER_STEPS):
        batch = torch.randperm(len(solved), generator=generator)[:128]
        claims = torch.cat([gold[batch], wrong[batch].flatten(0, 1)])
        cosines = normalize(tweets[batch] @ adapter) @ normalize(claims @ adapter).T
        # Two tweets may share a claim, which is then no negative for either.
        is_twin = (normalize(gold[batch]) @ normalize(claims).T > 0.999).fill_diagonal_(False)
        loss = cross_entropy(20 * cosines.masked_fill(is_twin, -1), torch.arange(len(batch)))
        optimizer.zero_grad()
        (loss + ADAPTER_PULL * (adapter - torch.eye(WIDTH)).square().sum()).backward()
        optimizer.step()
    return adapter.detach().numpy()


def adapt(examples: list[Example], adapter: np.ndarray) -> None:
    for example in examples:
        example.features[:, ADAPTED] = unit(example.claim_vectors @ adapter) @ unit(example.vector @ adapter)


def fit_rank(examples: list[Example]) -> np.ndarray:
    """By a softmax over each tweet's candidates."""
    solved = [example for example in examples if example.is_gold.any()]
    features = _padded([example.features for example in solved])
    is_gold = _padded([example.is_gold for example in solved])
    is_padding = ~_padded([np.ones_like(example.is_gold) for example in solved])
    rank = torch.zeros(len(FEATURES), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([rank], max_iter=100, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        scores = (features @ rank).masked_fill(is_padding, -1e4)
        misses = scores.logsumexp(1) - scores.masked_fill(~is_gold, -1e4).logsumexp(1)
        loss = misses.mean() + RANK_PENALTY * rank.square().sum()
        optimizer.zero_grad()
        loss.backward()
        return loss

    optimizer.step(step)
    return rank.detach().numpy()


def fit_chance(examples: list[Example], rank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    best = [np.argsort(-example.features @ rank)[:CHANCE_CANDIDATES] for example in examples]
    features = np.concatenate([example.features[rows] for example, rows in zip(examples, best, strict=True)])
    is_gold = np.concatenate([example.is_gold[rows] for example, rows in zip(examples, best, strict=True)])
    regression = LogisticRegression(C=3, max_iter=1000).fit(features, is_gold)
    return regression.coef_[0], regression.intercept_[0]


def fit_stance(tweets: list[Line], memory: Memory) -> tuple[np.ndarray, np.ndarray]:
    """Model-written disputing remarks, against other model-written ones and the tweets' own, of which few dispute."""
    lines = Path(__file__).with_name("remarks.txt").read_text(encoding="utf-8").splitlines()
    disputing = [line[2:] for line in lines if line.startswith("-")]
    others = [line[2:] for line in lines if line.startswith("+")]
    real = set()
    for tweet in tweets:
        claim = (memory.get(tweet["gold"][0]) or {})["text"]
        real.update(remarks_in(Text(tweet["text"]).plain, Text(claim).plain))
    remarks = [*disputing, *others, *sorted(real)]
    vectors = memory.encoders.embed_texts(remarks)
    labels = np.arange(len(remarks)) < len(disputing)
    weights = np.where(np.arange(len(remarks)) < len(disputing) + len(others), 6, 1)
    regression = LogisticRegression(C=3, max_iter=1000)
    regression.fit(np.stack([vectors[remark].numpy() for remark in remarks]), labels, sample_weight=weights)
    return regression.coef_[0], regression.intercept_[0]


def mean_average_precision(examples: list[Example], rank: np.ndarray) -> float:
    hits = [example.is_gold[np.argsort(-example.features @ rank)[:5]] for example in examples]
    return float(np.mean([(is_hit / np.arange(1, len(is_hit) + 1)).max() for is_hit in hits]))


def _padded(arrays: list[np.ndarray]) -> Tensor:
    return torch.nn.utils.rnn.pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--claims", type=Path, required=True)
    parser.add_argument("--posts", type=Path, required=True)
    parser.add_argument("--memory", type=Path, required=True, help="kept for later runs")
    args = parser.parse_args()

    memory = checkthat_memory(args.claims, args.memory)
    tweets = checkthat_tweets(args.claims, "train")
    even = np.ones(len(FEATURES))
    start = Weights(even, even, np.zeros(()), np.eye(WIDTH, dtype=np.float32), np.zeros(WIDTH), np.zeros(()))
    train = examples_of(tweets, memory, start)
    # Each tweet's adapted cosines come from an adapter that has not seen it, as a new post's do.
    for fold in range(FOLDS):
        adapt(train[fold::FOLDS], fit_adapter([example for i, example in enumerate(train) if i % FOLDS != fold]))
    rank = fit_rank(train)
    adapter = fit_adapter(train)
    unchecked = examples_of(unchecked_posts(args.posts), memory, start)
    adapt(unchecked, adapter)
    weights = Weights(rank, *fit_chance(train + unchecked, rank), adapter, *fit_stance(tweets, memory))
    WEIGHTS_FILE.write_bytes(save({name: np.asarray(values, np.float16) for name, values in weights._asdict().items()}))

    dev = examples_of(checkthat_tweets(args.claims, "dev"), memory, weights)
    print(f"MAP@5: train {mean_average_precision(train, rank):.3f}, dev {mean_average_precision(dev, rank):.3f}")
    for name, *values in zip(FEATURES, weights.rank, weights.chance, strict=True):
        print(f"{name:20} rank {values[0]:6.2f}   chance {values[1]:6.2f}")


if __name__ == "__main__":
    main()
