"""Words that any post may have, and that say nothing of what it claims. They are known in English and Chinese."""

import re
from collections.abc import Sequence

from .words import is_unspaced

MIN_TELLING_WORDS = 3

_GRAMMAR = """
a about after again all also am an and any are aren as at be because been before being but by can could couldn did
didn do does doesn doing don down each even ever every for from get gets go goes going gonna got had has have he her
here him his how i if im in into is isn it its just let ll m may me more most much must my no not now of off oh ok okay
on one only or other our out over re really s say says said she should so some still such t than that the their them
then there these they this those to too u up us ve very via was wasn we well were what when where which while who why
will with won would yes yet you your
"""
_CHATTER = """
absolutely actually affected afternoon alert amazing anybody anyone attention awesome bad beautiful believe best bio
birthday breaking care check christmas click comment comments cool crazy damn day delete deleted details developing
evening everybody everyone exclusive eyes fake families family follow forward friend friends full god good great guys
haha happen happened happening happy hello hey hi holy hope image images important incredible info information insane
know latest life like link live lmao lol look looks love loved made make message morning need needs new news nice night
omg ones people photo photos pic pics picture pictures please pls post pray prayers praying read real repost retweet
right sad safe scary see seen send share shared sharing shit shocking someone soon spread stay story subscribe support
tell terrible thank thanks thing things think thoughts time today tonight true truth tuned tweet unbelievable update
updates urgent victims video viral wait want wants warning watch weekend whoa word wow wtf year
"""
_GENERIC_ENGLISH = frozenset((_GRAMMAR + _CHATTER).split())

_CHINESE = """
转发 微博 分享 图片 视频 照片 网页 链接 全文 展开 大家 朋友们 朋友 家人 身边 所有人 每个人 更多 扩散 紧急 通知 注意 关注
点赞 评论 谢谢 感谢 早上好 晚上好 早安 晚安 新年 生日 周末 快乐 平安 祈福 加油 真的 假的 可怕 震惊 突发 最新 新闻 消息
重要 今天 一定 赶紧 赶快 看看 看到 知道 告诉 什么 怎么 这个 一下 我们 你们 他们 不敢 相信 难以置信 删除 之前 速度
的 了 是 在 我 你 他 她 这 那 吗 吧 啊 呀 呢 哈 请 太 很 都 也 就 给 让 要 求 转 看 快 们 和 把 被
"""
_GENERIC_CHINESE = re.compile("|".join(sorted(_CHINESE.split(), key=len, reverse=True)))

# Calls for attention, and to pass a post on. A remark of any other word, in any language, might turn a post around.
_CALL_WORDS = """
alert all and asap at attention breaking check everybody everyone family forward friends important it know look new
news now omg on out pass please pls plz read repost retweet rt share so spread tell the this to update urgent warn
warning watch with word wow you your 转发 扩散 紧急 通知 注意 请 求 大家 快 赶紧 看 转 分享 最新 消息 突发 告诉 朋友
"""
_CALLS = frozenset(_CALL_WORDS.split())
_CHINESE_CALLS = re.compile("|".join(sorted(filter(is_unspaced, _CALLS), key=len, reverse=True)))


def is_distinctive(words: Sequence[str]) -> bool:
    """Whether a text says enough to be a claim on its own, as "Please share!" does not."""
    telling = {word for word in telling_words(words) if not is_unspaced(word)}
    characters = _GENERIC_CHINESE.sub("", "".join(filter(is_unspaced, words)))
    return len(telling) + len(set(characters)) / 2 >= MIN_TELLING_WORDS  # Two characters count as a word.


def telling_words(words: Sequence[str]) -> set[str]:
    """All but symbols and generic English."""
    return {word for word in words if word[0].isalnum() and word.partition("'")[0] not in _GENERIC_ENGLISH}


def is_call_to_share(words: Sequence[str]) -> bool:
    """Whether a remark only draws attention to a post, as "Look at this" does."""
    characters = "".join(filter(is_unspaced, words))
    return all(is_unspaced(word) or word in _CALLS for word in words) and not _CHINESE_CALLS.sub("", characters)
