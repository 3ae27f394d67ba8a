"""Download only the picture tower of the default SigLIP: a quarter of its file, and all that `compact` runs."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from httpx2 import Response, TransportError
from huggingface_hub import constants, get_session, hf_hub_download, hf_hub_url
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, tqdm

from dataset_scripts.pretrained import SIGLIP
from modeling_shared.encoders.encoder_sources import tower_folder

WEIGHTS = "model.safetensors"
TOWER = "vision_model."
# Of the tower's own file. The Hub has a digest of the whole one only.
DIGESTS = {SIGLIP: "51dc35267843a0c920ada82427ad0767e725213d824d218e1d85866f55b3c5ea"}
LENGTH_BYTES = 8  # A safetensors file starts with the length of its header.


class WholeFileOnly(Exception):
    """The server ignores a request for a range."""


def download_tower(reference: Mapping[str, Any], hub_options: Mapping[str, Any]) -> bool:
    """Into its `tower_folder`. False where the whole checkpoint is to be used."""
    repo, commit = reference["repo"], reference["revision"]
    digest = DIGESTS.get(f"{repo}@{commit}")
    if not digest or constants.is_offline_mode() or hub_options.get("local_files_only"):
        return False
    folder = tower_folder(reference, hub_options)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if (folder / WEIGHTS).exists():  # Another process came first.
            return True
        shutil.copyfile(hf_hub_download(repo, "config.json", revision=commit, **hub_options), folder / "config.json")
        try:
            _download(hf_hub_url(repo, WEIGHTS, revision=commit), hub_options.get("token"), folder / WEIGHTS, digest)
        except WholeFileOnly:
            return False
        except TransportError as error:
            raise OSError(f"the download broke off ({error}); run it again to go on") from error
    return True


def _download(url: str, token: str | bool | None, path: Path, digest: str) -> None:
    with _range_of(url, token, 0, LENGTH_BYTES) as response:
        data_start = LENGTH_BYTES + int.from_bytes(response.read(), "little")
    with _range_of(url, token, LENGTH_BYTES, data_start) as response:
        header, start, end = _tower_header(json.loads(response.read()))
    unfinished = path.with_suffix(".incomplete")
    if not unfinished.exists() or unfinished.stat().st_size < len(header):
        unfinished.write_bytes(header)
    done = unfinished.stat().st_size - len(header)
    if start + done < end:
        with (
            _range_of(url, token, data_start + start + done, data_start + end) as response,
            tqdm(desc="Picture encoder", initial=done, total=end - start, unit="B", unit_scale=True) as bar,
            unfinished.open("ab") as file,
        ):
            for chunk in response.iter_bytes():
                bar.update(file.write(chunk))
    with unfinished.open("rb") as written:
        is_whole = hashlib.file_digest(written, "sha256").hexdigest() == digest
    if not is_whole:
        unfinished.unlink()
        raise OSError("the download was damaged; run it again")
    unfinished.replace(path)


def _tower_header(header: dict[str, Any]) -> tuple[bytes, int, int]:
    """The start of a file with the tower's tensors alone, and where those lie among the whole file's."""
    tensors = {name: entry for name, entry in header.items() if name.startswith(TOWER)}
    offsets = [offset for entry in tensors.values() for offset in entry["data_offsets"]]
    start, end = min(offsets), max(offsets)
    for entry in tensors.values():
        entry["data_offsets"] = [offset - start for offset in entry["data_offsets"]]
    text = json.dumps({"__metadata__": {"format": "pt"}, **tensors}, sort_keys=True).encode()
    text += b" " * (-len(text) % 64 + 64 - LENGTH_BYTES)  # So that the tensors are aligned where they are mapped.
    return len(text).to_bytes(LENGTH_BYTES, "little") + text, start, end


@contextmanager
def _range_of(url: str, token: str | bool | None, start: int, end: int) -> Iterator[Response]:
    headers = build_hf_headers(token=token) | {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
    options: dict[str, Any] = {"follow_redirects": True, "timeout": constants.HF_HUB_DOWNLOAD_TIMEOUT}
    with get_session().stream("GET", url, headers=headers, **options) as response:
        hf_raise_for_status(response)
        if response.status_code != 206:
            raise WholeFileOnly
        yield response
