"""As much of the Hub's HTTP API as huggingface_hub needs to push over LFS and to download. It checks no token."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPO = r"([\w.-]+/[\w.-]+)"


@dataclass
class Repo:
    private: bool = False
    files: dict = field(default_factory=dict)
    commits: list = field(default_factory=lambda: ["0" * 40])


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        path = unquote(urlsplit(self.path).path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, path))
        routes = {
            "/api/whoami-v2": lambda: self.send({"name": "me"}),
            "/api/validate-yaml": lambda: self.send({}),
            "/api/repos/create": self.create,
            "/objects/(.+)": self.put_object,
            rf"(?:/datasets)?/{REPO}\.git/info/lfs/objects/batch": self.lfs_batch,
            rf"/api/\w+/{REPO}/preupload/.+": self.preupload,
            rf"/api/\w+/{REPO}/commit/.+": self.commit,
            rf"/api/\w+/{REPO}/tree/[^/]+/?(.*)": self.tree,
            rf"/api/\w+/{REPO}(?:/revision/.+)?": self.info,
            rf"(?:/datasets)?/{REPO}/resolve/[^/]+/(.+)": self.resolve,
        }
        for pattern, answer in routes.items():
            if (found := re.fullmatch(pattern, path)) and (REPO not in pattern or found[1] in self.server.repos):
                return answer(*found.groups())
        self.send({"error": "not found"}, 404, {"X-Error-Code": "RepoNotFound"})

    do_GET = do_HEAD = do_POST = do_PUT = respond

    def send(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            is_cut = self.server.cut and self.path.endswith(self.server.cut)
            self.wfile.write(content[: len(content) // 2] if is_cut else content)

    def create(self):
        asked = json.loads(self.body)
        name = f"{asked.get('organization') or 'me'}/{asked['name']}"
        is_known = name in self.server.repos
        self.server.repos.setdefault(name, Repo(asked.get("private") or asked.get("visibility") == "private"))
        prefix = "datasets/" * (asked.get("type") == "dataset")
        self.send({"url": f"{self.server.url}/{prefix}{name}"}, 409 if is_known else 200)

    def preupload(self, repo):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith((".safetensors", ".parquet")) else "regular" for path in paths}
        self.send(
            {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]}
        )

    def lfs_batch(self, repo):
        objects = json.loads(self.body)["objects"]
        places = [
            {**one, "actions": {"upload": {"href": f"{self.server.url}/objects/{one['oid']}"}}} for one in objects
        ]
        self.send({"transfer": "basic", "objects": places})

    def put_object(self, digest):
        self.server.objects[digest] = self.body
        self.send(b"")

    def commit(self, name):
        repo = self.server.repos[name]
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "deletedFile":
                del repo.files[value["path"]]
            elif kind != "header":
                content = base64.b64decode(value["content"]) if kind == "file" else self.server.objects[value["oid"]]
                repo.files[value["path"]] = content
        repo.commits.append(commit := hashlib.sha1(self.body).hexdigest())
        self.send({"commitOid": commit, "commitUrl": f"{self.server.url}/{name}/commit/{commit}"})

    def info(self, name):
        repo = self.server.repos[name]
        files = [{"rfilename": path} for path in repo.files]
        self.send({"id": name, "sha": repo.commits[-1], "private": repo.private, "siblings": files})

    def tree(self, name, folder):
        files = {path: data for path, data in self.server.repos[name].files.items() if path.startswith(folder)}
        if not files:
            return self.send({}, 404, {"X-Error-Code": "EntryNotFound"})
        self.send([{"type": "file", "path": p, "size": len(data), "oid": _digest(data)} for p, data in files.items()])

    def resolve(self, name, path):
        repo = self.server.repos[name]
        headers = {"X-Repo-Commit": repo.commits[-1]}
        if path not in repo.files:
            return self.send({}, 404, {**headers, "X-Error-Code": "EntryNotFound"})
        self.send(repo.files[path], 200, {**headers, "ETag": f'"{_digest(repo.files[path])}"'})

    def log_message(self, *_):
        pass


def _digest(content):
    return hashlib.sha1(content).hexdigest()


@contextmanager
def stand_in_hub(cache):
    """It starts with the models of a Hub cache. A download of the file named by `cut` stops halfway."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.repos, server.objects, server.requests, server.cut = {}, {}, [], None
        for snapshot in cache.glob("models--*/snapshots/*"):
            name = snapshot.parents[1].name.removeprefix("models--").replace("--", "/")
            files = {file.name: file.read_bytes() for file in snapshot.iterdir() if file.is_file()}
            server.repos[name] = Repo(files=files, commits=[snapshot.name])
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
