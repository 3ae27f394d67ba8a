"""Put the page, its routes and the guards together, and serve them."""

import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from modeling_shared.pipeline_detector import FakeNewsPipeline

from .calls import Calls
from .desk import Desk
from .gradio_api import mount_gradio_api
from .guards import Access, Guard
from .learning import Learning
from .marks import Conflict
from .routes.posts import post_routes
from .routes.queues import queue_routes
from .routes.verdicts import learning_routes, verdict_routes
from .worker import Worker

PAGE = Path(__file__).with_name("page")
DEFAULT_PORTS = range(7860, 7960)
_HEADERS = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}
# Only a Space shows the page in a frame.
_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'self' https://huggingface.co"


@contextmanager
def serving(
    load: Callable[[str], FakeNewsPipeline], model: str, memory: Path, host: str, port: int | None, access: Access
) -> Iterator[str]:
    """Serve the app while the block runs. Yields its address."""
    access.check_host(host)
    with _listen(host, port) as listener:
        desk = Desk(load(model), memory)
        learning = Learning(desk, model, load)
        worker = Worker(desk)
        calls = Calls(desk, worker)
        calls.queues.delete_unused_uploads()
        config = uvicorn.Config(_make_app(calls, learning, access), log_level="warning", timeout_graceful_shutdown=2)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        worker.start()
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.01)
            yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()
            learning.stop()
            worker.stop()
            calls.queues.delete_unused_uploads(is_in_use=False)


def _make_app(calls: Calls, learning: Learning, access: Access) -> FastAPI:
    app = FastAPI(openapi_url=None)
    for router in (post_routes(calls), queue_routes(calls), verdict_routes(calls), learning_routes(calls, learning)):
        app.include_router(router, prefix="/api")
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.get("/")
    def page() -> Response:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": _POLICY})

    @app.middleware("http")
    async def add_headers(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await answer(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    @app.exception_handler(Conflict)
    def ask(request: Request, conflict: Conflict) -> Response:
        return JSONResponse({"error": "someone else has judged this post", "verdicts": conflict.verdicts}, 409)

    @app.exception_handler(RequestValidationError)
    def explain_request(request: Request, error: RequestValidationError) -> Response:
        causes = [f"{cause['loc'][-1]}: {cause['msg']}" for cause in error.errors()]
        return JSONResponse({"error": "; ".join(causes)}, 400)

    @app.exception_handler(ValueError)
    @app.exception_handler(OSError)
    def explain(request: Request, error: Exception) -> Response:
        return JSONResponse({"error": str(error)}, 400 if isinstance(error, ValueError) else 503)

    mount_gradio_api(app, calls)
    app.add_middleware(Guard, access=access)
    return app


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for free in DEFAULT_PORTS[:-1] if port is None else ():
        with suppress(OSError):
            return socket.create_server((host, free), family=family)
    return socket.create_server((host, DEFAULT_PORTS[-1] if port is None else port), family=family)
