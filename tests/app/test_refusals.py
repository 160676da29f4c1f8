import pytest

from tests.served import movie

FILE = ("file", ("movie.tif", movie()))
MULTIPART = {"content-type": "multipart/form-data; boundary=b"}
CUT_SHORT = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.tif"\r\n\r\n' + movie()


def assert_problem(response, status, cause):
    assert response.status_code == status
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    assert cause in response.json()["detail"]


@pytest.mark.parametrize("route", ["/v1/analyses/vesicles", "/v1/datasets"])
@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"files": [("file", ("notes.tif", b"no image"))]}, 422, "notes.tif"),
        ({"files": [("file", ("empty.tif", b""))]}, 422, "empty.tif"),
        ({"files": [("file", ("..", movie()))]}, 422, "name of a file"),
        ({"files": [FILE, FILE]}, 422, "Two files are named 'movie.tif'"),
        ({"files": [FILE, ("colour", (None, "red"))]}, 422, "Unknown field 'colour'"),
        ({"files": [("parameters", (None, "{}"))]}, 422, "'file' is missing"),
        ({"files": [("file", (None, "movie.tif"))]}, 422, "file=@"),
        ({"files": [FILE], "data": {"parameters": '{"speed": 1}'}}, 422, "Unknown parameter 'speed'"),
        ({"files": [FILE], "data": {"parameters": '{"pixel_um": -1}'}}, 422, "pixel_um"),
        ({"files": [FILE], "data": {"parameters": "{"}}, 422, "not JSON"),
        ({"files": [FILE], "data": {"parameters": "[]"}}, 422, "parameters"),
        ({"content": b"pixels"}, 415, "multipart"),
        ({"content": CUT_SHORT, "headers": MULTIPART}, 400, "multipart"),
        ({"content": b"nonsense", "headers": MULTIPART}, 400, "multipart"),
    ],
)
def test_a_refused_upload_names_the_cause_and_leaves_nothing(served, http, route, body, status, cause):
    before = served.stored()
    assert_problem(http.post(route, **body), status, cause)
    assert served.stored() == before


def test_masks_that_do_not_fit_are_refused_at_submission(served, http):
    before = served.stored()
    assert_problem(http.post("/v1/analyses/vesicles", files=[FILE, ("masks", FILE[1])]), 422, "masks")
    assert served.stored() == before


@pytest.mark.parametrize(
    ("method", "route", "body", "status", "cause"),
    [
        ("GET", "/nowhere", None, 404, "/nowhere"),
        ("PUT", "/v1/jobs", None, 405, "PUT"),
        ("GET", "/v1/jobs/abc", None, 404, "no job 'abc'"),
        ("GET", "/v1/jobs?state=asleep", None, 422, "state"),
        ("GET", "/v1/jobs?status=failed", None, 422, "Unknown field 'status'"),
        ("POST", "/v1/analyses/nuclei", None, 404, "vesicles, cells"),
        ("POST", "/v1/jobs", None, 422, "JSON"),
        ("POST", "/v1/jobs", {"analysis": "cells", "dataset_id": "abc"}, 404, "no dataset 'abc'"),
        ("POST", "/v1/jobs", {"analysis": "cells", "dataset": "abc"}, 422, "Unknown field 'dataset'"),
        ("POST", "/v1/jobs", {"analysis": "x" * 2**20}, 413, "longer"),
    ],
)
def test_every_error_is_a_problem_document(http, method, route, body, status, cause):
    assert_problem(http.request(method, route, json=body), status, cause)


@pytest.mark.parametrize("headers", [{"host": "lab.example"}, {"origin": "https://lab.example"}, {"origin": "null"}])
def test_a_foreign_page_cannot_drive_the_service(http, headers):
    assert_problem(http.post("/v1/datasets", files=[FILE], headers=headers), 403, *headers.values())


def test_its_own_page_can(http):
    headers = {"host": "localhost:9000", "origin": "http://localhost:9000"}
    assert http.post("/v1/datasets", files=[FILE], headers=headers).status_code == 201
