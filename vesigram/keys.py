"""`vesigram keys`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from vesigram.options import Data, read_settings

keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True, rich_markup_mode=None)


@keys.command()
def create(
    owner: Annotated[str, typer.Argument(help="Keys of one owner see the same jobs.")], data: Data = None
) -> None:
    """Print a new key. It cannot be shown again."""
    import worker.keys
    from worker.service import open_service

    with open_service(read_settings(data)) as service:
        print(worker.keys.create(service, owner))


@keys.command("list")
def list_keys(data: Data = None) -> None:
    """Show each key's id, day of making and owner."""
    import worker.keys
    from worker.service import open_service

    with open_service(read_settings(data)) as service:
        for key in worker.keys.active(service):
            print(key.id, datetime.fromtimestamp(key.created_at, UTC).date(), key.owner)


@keys.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="ID")], data: Data = None) -> None:
    """Stop a key from working. Its owner's jobs stay."""
    import worker.keys
    from worker.service import open_service

    with open_service(read_settings(data)) as service:
        worker.keys.revoke(service, key_id)
