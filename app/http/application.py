"""Puts the routes together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from .alert_stream import AlertStream
from .api import api_routes
from .guard import MOST_BODY_BYTES, Guard
from .page import page_routes
from .probes import probe_routes
from .query_executor import QueryExecutor
from .rendering import Renderer, View
from .settings import HttpSettings
from .throughput import ThroughputHistory


def application(settings: HttpSettings, executor: QueryExecutor, stream: AlertStream) -> ASGIApp:
    throughput, renderer = ThroughputHistory(executor.health), Renderer(executor)

    async def refuse(request: Request, error: HTTPException | RequestValidationError) -> Response:
        refusal = error if isinstance(error, HTTPException) else HTTPException(422, _first_fault(error))
        if "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/api/"):
            return renderer.page(lambda: View("refused.html", {"refusal": refusal}, refusal.status_code))
        return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)

    @asynccontextmanager
    async def sampling_throughput(_app: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(throughput.keep_sampling())
        yield
        task.cancel()

    app = FastAPI(
        title="firstlight",
        summary="A read-only view of a running engine.",
        version=version("firstlight"),
        docs_url=None,  # both viewers load their scripts from the internet
        redoc_url=None,
        lifespan=sampling_throughput,
        max_body_size=MOST_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={RequestValidationError: refuse, HTTPException: refuse},
    )
    app.include_router(api_routes(executor, stream))
    app.include_router(probe_routes(executor.health))
    app.include_router(page_routes(executor, renderer, throughput))
    description = app.openapi()  # which also readies the routes, now rather than at a first request
    if settings.http_token:
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
    return Guard(app, settings)


def _first_fault(error: RequestValidationError) -> str:
    """FastAPI's own answer would echo the input, however large."""
    fault = error.errors()[0]
    place = ".".join(str(step)[:40] for step in fault["loc"]).encode(errors="replace").decode()
    cause = "send JSON, with Content-Type: application/json" if isinstance(error.body, bytes) else fault["msg"]
    return f"{place}: {cause}"
