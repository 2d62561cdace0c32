"""About the server itself."""

from typing import Any

from fastapi import Request, Response

from codejury.web.access import Db
from codejury.web.routes import Api, Pages, json_response

api = Api("service")
probes = Pages()


@probes.get("/healthz", "anyone")
def health(db: Db) -> Response:
    db.query("SELECT 1")
    return json_response({"status": "ok"})


@api.route("GET", "/openapi.json", "viewer")
def describe_api(request: Request) -> dict[str, Any]:
    """This document. `x-role` is the least role that each route admits."""
    document: dict[str, Any] = request.app.state.document()
    return document
