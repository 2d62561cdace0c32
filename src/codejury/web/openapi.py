"""The OpenAPI document: FastAPI's own, with the msgspec types and each route's role filled in."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.utils import get_openapi
from msgspec import json

from codejury.web.access import COOKIE
from codejury.web.failures import Problem
from codejury.web.routes import Operation

_SCHEMES = {
    "session": {"type": "apiKey", "in": "cookie", "name": COOKIE},
    "token": {"type": "http", "scheme": "bearer"},
}


def document(app: FastAPI, operations: Sequence[Operation]) -> dict[str, Any]:
    described = get_openapi(title=app.title, version=app.version, routes=app.routes)
    shapes = [Problem, *(shape for o in operations for shape in (o.takes, o.gives))]
    shapes = [shape for shape in shapes if shape not in (None, Response)]
    schemas, components = json.schema_components(shapes, ref_template="#/components/schemas/{name}")

    def content(shape: Any) -> dict[str, Any]:
        if shape not in shapes:
            return {}
        return {"content": {"application/json": {"schema": schemas[shapes.index(shape)]}}}

    for operation in operations:
        entry = described["paths"][operation.path][operation.method.lower()]
        entry["x-role"] = operation.role
        entry["security"] = [] if operation.role == "anyone" else [{name: []} for name in _SCHEMES]
        entry["responses"] = {
            str(operation.status): {"description": "Done.", **content(operation.gives)},
            "4XX": {"description": "Refused, with the cause.", **content(Problem)},
        }
        if operation.takes:
            entry["requestBody"] = {"required": True, **content(operation.takes)}
    return described | {"components": {"schemas": components, "securitySchemes": _SCHEMES}}
