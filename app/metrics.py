"""Prometheus metrics: the whole service's jobs, from the table; and this process's requests."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from worker.service import Service
from worker.tables import Job, State


class JobCounts(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._service.sessions() as session:
            counts = dict(session.execute(select(Job.state, func.count()).group_by(Job.state)).all())
            oldest = session.scalar(select(func.min(Job.created_at)).where(Job.state == State.QUEUED))
            undelivered = session.execute(select(func.count()).where(Job.webhook_due > 0)).scalar_one()
        jobs = GaugeMetricFamily("vesigram_jobs", "Jobs in the table.", labels=["state"])
        for state in State:
            jobs.add_metric([state], counts.get(state, 0))
        yield jobs
        yield GaugeMetricFamily("vesigram_oldest_queued_seconds", "Its age.", time.time() - oldest if oldest else 0)
        yield GaugeMetricFamily("vesigram_webhooks_retrying", "Webhooks that are waiting for another try.", undelivered)


class Timed:
    """Times each request up to its answer's first byte, by its route and not its path, which holds ids."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram("vesigram_request_seconds", "Requests.", ["route", "status"], registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", "none")
                self._seconds.labels(route, message["status"]).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, timed)
