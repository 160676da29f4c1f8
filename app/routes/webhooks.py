"""What a receiver of webhooks needs to know."""

from fastapi import APIRouter

from app.dependencies import TheService
from app.schemas import WebhookSecret
from worker.errors import ForbiddenError
from worker.webhooks import secret_of

router = APIRouter(prefix="/v1", tags=["jobs"])


@router.get("/webhook-secret")
def get_webhook_secret(service: TheService) -> WebhookSecret:
    """The secret that your webhooks are signed with."""
    if not service.settings.webhook_hosts:
        raise ForbiddenError("Webhooks are off. The operator turns them on with VESIGRAM_WEBHOOK_HOSTS.")
    return WebhookSecret(secret=secret_of(service.settings, service.owner or ""))
