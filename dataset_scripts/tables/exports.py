"""The posts in what X, Telegram and Meta give their users, as plain rows."""

from typing import Any

from .json_values import Object, as_list, as_object, objects_in

# Telegram writes this in place of the path of a photo that was not downloaded.
_FILE_LEFT_OUT = "(File "


def rows_of_export(document: Object) -> tuple[str, list[Any]] | None:
    """The keys that lead to the posts, and the posts, with any stray value. None for JSON from anywhere else."""
    if (tweets := _tweets(document)) is not None:
        return "data.", tweets
    items = [item for chat in _telegram_chats(document) for item in as_list(chat.get("messages", []))]
    messages = objects_in(items)
    if messages and all(message.get("type") in ("message", "service") and "text" in message for message in messages):
        return "messages.", [_telegram_row(item) if isinstance(item, dict) else item for item in items]
    return None


def undo_meta_escaping(text: str) -> str:
    """Facebook and Instagram write each byte of UTF-8 as a character of its own. Other text is not valid read so."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text


def _tweets(page: Object) -> list[Any] | None:
    """Of one answer of the X API v2."""
    if "data" not in page:
        is_empty_page = isinstance(page.get("meta"), dict) and page["meta"].get("result_count") == 0
        return [] if is_empty_page else None
    tweets = objects_in(page["data"])
    is_from_x = page.keys() & {"includes", "meta"} or any("edit_history_tweet_ids" in tweet for tweet in tweets)
    if not (is_from_x and tweets and all("id" in tweet and "text" in tweet for tweet in tweets)):
        return None
    includes = as_object(page.get("includes"))
    originals = {str(tweet.get("id")): tweet for tweet in objects_in(includes.get("tweets"))}
    photos = {str(media.get("media_key")): media.get("url") for media in objects_in(includes.get("media"))}
    return [_tweet_row(item, originals, photos) if isinstance(item, dict) else item for item in as_list(page["data"])]


def _tweet_row(tweet: Object, originals: dict[str, Object], photos: dict[str, str | None]) -> Object:
    """`text` is cut short in a retweet, and in a long post. The whole is in the original, or in `note_tweet`."""
    source = tweet
    for reference in objects_in(tweet.get("referenced_tweets")):
        if reference.get("type") == "retweeted":
            source = originals.get(str(reference.get("id")), tweet)
    text = as_object(source.get("note_tweet")).get("text") or source.get("text")
    media_keys = as_object(source.get("attachments")).get("media_keys")
    urls = [photos.get(str(key)) for key in media_keys] if isinstance(media_keys, list) else []
    return {**tweet, "text": text, "photo_urls": [url for url in urls if url]}


def _telegram_chats(document: Object) -> list[Object]:
    """Telegram Desktop exports one chat, or all of an account's."""
    lists = [as_object(document.get(name)).get("list") for name in ("chats", "left_chats")]
    return [document, *(chat for chats in lists for chat in objects_in(chats))]


def _telegram_row(message: Object) -> Object:
    """A text with formatting or links is a list of parts. `image` is always set, since `file_name` may be a video."""
    text: Any = message["text"]
    if isinstance(text, list):
        text = "".join(str(part.get("text", "") if isinstance(part, dict) else part) for part in text)
    photo = message.get("photo")
    is_here = isinstance(photo, str) and not photo.startswith(_FILE_LEFT_OUT)
    return {"image": photo if is_here else None, **message, "text": text}
