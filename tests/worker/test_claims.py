import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import update

from worker import jobs
from worker.broker import QUEUE
from worker.claims import claim
from worker.reaper import reap
from worker.records import find
from worker.service import open_service
from worker.settings import Settings
from worker.tables import Base, Job


@pytest.fixture
def service(tmp_path):
    with open_service(Settings(data=tmp_path, max_attempts=2)) as service:
        yield service


@pytest.fixture
def job_id(service):
    job = Job(analysis="vesicles", dataset_id="none")
    with service.sessions.begin() as session:
        session.add(job)
    return job.id


def change(service, **values):
    with service.sessions.begin() as session:
        session.execute(update(Job).values(values))


def rung(service):
    """Consume the broker's messages, and return the job ids in them."""
    with service.broker.celery.connection_for_read() as connection:
        messages = iter(lambda: connection.default_channel.basic_get(QUEUE, no_ack=True), None)
        return [message.payload[0][0] for message in messages]


def test_the_migrations_build_the_tables_that_the_code_declares(service):
    with service.sessions() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []


def test_of_racing_workers_one_gets_the_job(service, job_id):
    start = threading.Barrier(8)

    def race(_):
        start.wait()
        return claim(service, job_id)

    with ThreadPoolExecutor(8) as pool:
        assert sum(held is not None for held in pool.map(race, range(8))) == 1


def test_a_live_lease_is_left_alone(service, job_id):
    held = claim(service, job_id)
    change(service, lease_until=0)
    assert held.renew(None)
    reap(service)
    assert held.publish([])


def test_a_worker_whose_lease_lapsed_cannot_write_over_its_successor(service, job_id):
    first = claim(service, job_id)
    change(service, lease_until=0)
    reap(service)
    assert rung(service) == [job_id]
    second = claim(service, job_id)
    assert not any([first.renew(None), first.publish(["old"]), first.fail("internal", ""), first.release()])
    assert second.publish(["new"])
    assert find(service, Job, job_id).files == ["new"]


def test_a_job_that_always_crashes_fails_at_the_cap(service, job_id):
    for _ in range(2):
        claim(service, job_id).lose("it crashed")
    job = find(service, Job, job_id)
    assert (job.state, job.error["code"]) == ("failed", "crashed")


def test_clean_shutdowns_do_not_count_towards_the_cap(service, job_id):
    for _ in range(3):
        claim(service, job_id).release()
    claim(service, job_id).lose("it crashed")
    assert find(service, Job, job_id).state == "queued"


def test_a_cancelled_job_cannot_be_published(service, job_id):
    held = claim(service, job_id)
    jobs.cancel(service, job_id)
    assert not held.publish([])


def test_a_job_whose_message_was_lost_is_rung_for_once_more(service, job_id):
    reap(service)
    assert rung(service) == []
    change(service, rung_at=0)
    reap(service)
    reap(service)
    assert rung(service) == [job_id]


def test_consumed_messages_are_deleted_and_waiting_ones_kept(service):
    service.broker.ring("consumed")
    rung(service)
    service.broker.ring("waiting")
    reap(service)
    with service.broker.celery.connection_for_read() as connection:
        channel = connection.default_channel
        assert channel.session.query(channel.message_cls).count() == 1
    assert rung(service) == ["waiting"]


def test_only_the_scratch_of_running_attempts_is_kept(service, job_id):
    claim(service, job_id).release()
    claim(service, job_id)
    for attempt in (1, 2):
        (service.settings.scratch / f"{job_id}-{attempt}").mkdir()
    reap(service)
    assert [folder.name for folder in service.settings.scratch.iterdir()] == [f"{job_id}-2"]
