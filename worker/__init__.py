"""Jobs: their table and states, storage, the Celery task and the reaper."""
