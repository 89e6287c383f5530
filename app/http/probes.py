"""Metrics and health, for machines."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from typing_extensions import TypedDict

from .query_executor import Health


class ProbeAnswer(TypedDict):
    """`problems` is empty for a request without the token."""

    ok: bool
    problems: list[str]


def probe_routes(health: Health) -> APIRouter:
    routes = APIRouter()

    @routes.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(health.registry), media_type=CONTENT_TYPE_LATEST)

    @routes.get("/health/live", response_model=ProbeAnswer, responses={503: {"model": ProbeAnswer}})
    async def liveness(request: Request) -> Response:
        """503 when a restart would help."""
        return _verdict(request, health.liveness())

    @routes.get("/health/ready", response_model=ProbeAnswer, responses={503: {"model": ProbeAnswer}})
    async def readiness(request: Request) -> Response:
        """503 while alerts are not following the feed."""
        return _verdict(request, health.readiness())

    return routes


def _verdict(request: Request, problems: list[str]) -> Response:
    verdict: ProbeAnswer = {"ok": not problems, "problems": problems if request.state.trusted else []}
    return JSONResponse(verdict, 503 if problems else 200)
