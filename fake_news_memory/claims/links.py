"""The links in a text, each in one spelling."""

from urllib.parse import parse_qsl, urlencode, urlsplit

import regex

# It ends at a space or at Chinese, which follows a link unspaced.
_LINK = regex.compile(r"(?i)(?:https?:(?:\\?/){2}|pic\.twitter\.com/)[^\s\p{Han}\u3000-\u30ff\uff00-\uffef<>\"“”]*")
_CUT_SCHEME = regex.compile(r"(?<= )(?:h|ht|htt|https?(?::/?)?)…$")
_ELLIPSES = ("…", "...")
_TRACKING = regex.compile(r"utm_.*|fbclid|gclid|igshid|mibextid")
# These platforms give each post a link of its own for one address, so such a link says nothing by differing.
_WRAPPERS = ("t.co/", "t.cn/", "pic.twitter.com/")


def links_in(text: str) -> frozenset[str]:
    """Without what does not change the page: the scheme, "www.", tracking parameters, and punctuation after it."""
    whole = (link for link in _written_links(text) if not link.endswith(_ELLIPSES))
    return frozenset(filter(None, map(_canonical, whole)))


def cut_links_in(text: str) -> frozenset[str]:
    """What is left of those that end in an ellipsis, as where a retweet cuts one short."""
    cut = (link.rstrip("….") for link in _written_links(text) if link.endswith(_ELLIPSES))
    return frozenset(filter(None, map(_canonical, cut)))


def without_links(text: str) -> str:
    return _LINK.sub(" ", _CUT_SCHEME.sub("", text.replace("\\n", " ")))


def is_wrapped(link: str) -> bool:
    return link.startswith(_WRAPPERS)


def is_home_page(link: str) -> bool:
    return not set(link) & set("/?#")


def _written_links(text: str) -> list[str]:
    return [link.replace("\\/", "/").partition("\\n")[0] for link in _LINK.findall(text)]


def _canonical(link: str) -> str:
    link = link.replace("&amp;", "&").rstrip(".,;:!?)]'’")
    try:
        url = urlsplit(link if "://" in link else f"//{link}")
    except ValueError:
        return link
    host = url.netloc.lower().removeprefix("www.")
    query = urlencode([pair for pair in parse_qsl(url.query, True) if not _TRACKING.fullmatch(pair[0])])
    return host + url.path.rstrip("/") + (f"?{query}" if query else "") + (f"#{url.fragment}" if url.fragment else "")
