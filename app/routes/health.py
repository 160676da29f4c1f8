"""Is the service alive, and can it work?"""

import logging

from fastapi import APIRouter, HTTPException

from app.dependencies import TheService
from app.schemas import Health

router = APIRouter(tags=["health"])
log = logging.getLogger(__name__)


@router.get("/healthz")
async def alive() -> Health:
    """The API process answers."""
    return Health()


@router.get("/readyz")
def ready(service: TheService) -> Health:
    """The database, the broker and the storage are within reach. If not, 503."""
    pings = {
        "database": service.ping_database,
        "broker": service.broker.ping,
        "storage": service.storage.ping,
    }
    for part, ping in pings.items():
        try:
            ping()
        except Exception:
            log.exception("The %s is out of reach", part)
            raise HTTPException(503, f"The {part} is out of reach.") from None
    return Health()
