import io
import threading
import zipfile

import numpy as np
import tifffile

from tests.served import READER, Served
from tests.waiting import until


def tiff(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def upload(http, content, name="a.tif"):
    return http.post("/v1/datasets", files={"file": (name, content)})


def test_a_zip_of_several_series_shows_them_and_previews_each(http):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for s, t in np.ndindex(2, 9):
            archive.writestr(f"s{s}_t{t}.tif", tiff(np.eye(8, k=s, dtype=np.uint8)))
    dataset = upload(http, buffer.getvalue(), "a.zip").json()
    assert len(dataset["series"]) == 2
    assert len({http.get(dataset["links"]["plane"], params={"series": s}).content for s in (0, 1)}) == 2
    refusal = http.post("/v1/jobs", json={"analysis": "vesicles", "dataset_id": dataset["id"]})
    assert "Set series to one of" in refusal.json()["detail"]


def test_a_reader_that_hangs_or_crashes_fails_its_own_request_alone(tmp_path):
    small = tiff(np.eye(8, dtype=np.uint8))
    with Served(tmp_path, read_s=4, max_upload_bytes=10_000) as served:
        upload(served.http, b"")  # Once this is answered, the readers are up.
        for ending, cause in (
            (lambda reader: None, "took over 4 s"),
            (lambda reader: reader.kill(), "crashed its reader"),
        ):
            readers, answers = served.processes(READER), []
            for reader in readers:
                reader.suspend()
            senders = [
                threading.Thread(target=lambda to=answers: to.append(upload(served.http, small))) for _ in readers
            ]
            for sender in senders:
                sender.start()
            until(lambda readers=readers: len(list((tmp_path / "files/datasets").glob("*/a.tif"))) >= len(readers))
            bystander = upload(served.http, small)
            assert bystander.status_code == 201
            served.http.delete(bystander.json()["links"]["self"])
            for reader in readers:
                ending(reader)
            for sender in senders:
                sender.join()
            assert [(a.status_code, cause in a.json()["detail"]) for a in answers] == [(422, True)] * len(readers)
        assert upload(served.http, bytes(20_000)).status_code == 413
