"""The page's routes. All lie under a secret token, and answer only to this machine's own names."""

import re
import secrets
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, PlainTextResponse

from errorladder._core.errors import InputError
from errorladder._project.reviews.review import Change, Review
from errorladder._project.reviews.sheet import from_sheet, sheet_bytes, to_sheet
from errorladder._render.html import to_fragment
from errorladder._render.result import Result
from errorladder._review.items import describe, item, media

_MOST_BYTES = 20_000_000  # Of a request.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # Any port, which allows a tunnel.
_FILES = {
    "": (files("errorladder._review") / "static/index.html", "text/html"),
    "theme.css": (files("errorladder._render") / "templates/theme.css", "text/css"),
    "review.css": (files("errorladder._review") / "static/review.css", "text/css"),
    "review.js": (files("errorladder._review") / "static/review.js", "text/javascript"),
    "views.js": (files("errorladder._review") / "static/views.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
        "media-src 'self' blob:; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_app(
    review: Review, outcome: Callable[[], Result], finish: Callable[[], None]
) -> tuple[FastAPI, str]:
    """The application, and the token that its paths start with."""
    token = secrets.token_urlsafe(24)
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.include_router(_routes(review, outcome, finish), prefix=f"/{token}")

    @app.middleware("http")
    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = _refusal(request, token) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(InputError)
    def explain(_request: Request, error: InputError) -> Response:
        return PlainTextResponse(str(error), 400)

    return app, token


def _refusal(request: Request, token: str) -> Response | None:
    host = request.headers.get("host", "")
    if not _OWN_HOST.fullmatch(host):
        return PlainTextResponse("This page answers only at 127.0.0.1 or localhost.", 403)
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return PlainTextResponse("This page takes no requests from other pages.", 403)
    if not secrets.compare_digest(
        request.scope["raw_path"][: len(token) + 2], f"/{token}/".encode()
    ):
        return PlainTextResponse("Open the whole address that `errorladder review` printed.", 403)
    length = request.headers.get("content-length", "0")
    if "transfer-encoding" in request.headers or int(length) > _MOST_BYTES:
        return PlainTextResponse(f"Send at most {_MOST_BYTES // 10**6} MB, in one piece.", 413)
    return None


def _routes(review: Review, outcome: Callable[[], Result], finish: Callable[[], None]) -> APIRouter:
    routes = APIRouter()

    @routes.get("/review")
    def get_review() -> dict[str, Any]:
        return describe(review)

    @routes.get("/state")
    def get_state() -> dict[str, Any]:
        tags, entries = review.state()
        return {"tags": tags, "entries": [asdict(entry) for entry in entries]}

    @routes.get("/items/{place}")
    def get_item(place: int) -> dict[str, Any]:
        return item(review, place)

    @routes.get("/items/{place}/{column}")
    def get_media(place: int, column: int) -> Response:
        content, media_type = media(review, place, column)
        return Response(content, media_type=media_type)

    @routes.get("/totals")
    def get_totals() -> Response:
        if review.mode == "blind" and not all(entry.done for entry in review.state()[1]):
            return HTMLResponse("")  # A running score would give the labels away.
        result = outcome()
        return HTMLResponse(to_fragment(result.title, result.blocks()))

    @routes.get("/sheet")
    def get_sheet() -> Response:
        name = f'attachment; filename="review-{review.mode}.csv"'
        return Response(
            sheet_bytes(to_sheet(review)),
            headers={"Content-Disposition": name},
            media_type="text/csv",
        )

    @routes.post("/sheet")
    async def post_sheet(request: Request) -> dict[str, Any]:
        content = await request.body()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / (
                "sheet.xlsx" if content.startswith(b"PK\x03\x04") else "sheet.csv"
            )
            path.write_bytes(content)
            lines = await run_in_threadpool(from_sheet, review, path)
        return get_state() | {"imported": lines}

    @routes.post("/change")
    def post_change(change: Change) -> dict[str, Any]:
        review.apply([change])
        return get_state()

    @routes.post("/undo")
    def post_undo() -> dict[str, Any]:
        return {"undone": review.undo()} | get_state()

    @routes.post("/finish")
    def post_finish() -> dict[str, Any]:
        finish()
        return get_state()

    @routes.get("/{name:path}")
    def get_file(name: str) -> Response:
        if name not in _FILES:
            return PlainTextResponse("There is no such page.", 404)
        file, media_type = _FILES[name]
        return Response(file.read_bytes(), media_type=media_type)

    return routes
