import re

from tests.waiting import until

PAGE = "http://localhost:5173"


def test_a_key_sees_only_its_owners_records_through_every_route(served):
    served.ended(served.submit())
    with served.as_owner("ours") as ours, served.as_owner("theirs") as theirs:
        key = {"Idempotency-Key": "1", "Prefer": "wait=60"}
        job = served.post(ours, headers=key).json()
        paths = ours.get("/openapi.json").json()["paths"]
        names = {"job_id": job["id"], "dataset_id": job["dataset_id"], "name": "summary.json"}
        routes = [
            (method, path.format(**names)) for path, methods in paths.items() if "_id}" in path for method in methods
        ]
        bodies = {"scores": {"dataset_id": job["dataset_id"]}, "exports": {"format": "svg"}}
        for stranger in (theirs, served.http):
            answers = [stranger.request(*route, json=bodies.get(route[1].split("/")[-1])) for route in routes]
            assert {(each.status_code, each.json()["detail"][:11]) for each in answers} == {(404, "There is no")}
            assert (
                stranger.post("/v1/jobs", json={"analysis": "vesicles", "dataset_id": job["dataset_id"]}).status_code
                == 404
            )
        assert theirs.get("/v1/jobs").json()["items"] == theirs.get("/v1/datasets").json()["items"] == []
        assert served.post(theirs, headers=key).json()["id"] != job["id"]
        of_vesicles = [
            path for method, path in routes if method == "get" and not path.endswith(("outlines", "anglegram"))
        ]
        assert {ours.get(path).status_code for path in of_vesicles} == {200}


def test_keys_are_required_where_set_stored_hashed_and_can_be_revoked(serve):
    with serve("--no-worker", require_keys=True, max_queued=2) as served, served.as_owner("lab") as lab:
        paths = served.http.get("/openapi.json").json()["paths"]
        open_to_all = {
            path
            for path, methods in paths.items()
            for method in methods
            if served.http.request(method, re.sub(r"\{.*?\}", "x", path)).status_code != 401
        }
        assert open_to_all == {"/healthz", "/readyz"}
        assert [served.post(lab).status_code for _ in range(3)] == [202, 202, 429]
        with served.as_owner("other") as other:
            assert served.post(other).status_code == 202
        secret = lab.headers["Authorization"].split("_", 2)[2].encode()
        assert not any(secret in path.read_bytes() for path in served.data.glob("*.sqlite*"))
        served.command("keys", "revoke", served.command("keys", "list").split()[0])
        assert until(lambda: lab.get("/v1/jobs").status_code == 401)


def test_only_listed_pages_may_call_and_no_proxy_without_a_key(serve):
    with serve("--no-worker", cors_origins=[PAGE]) as served:
        assert served.http.get("/v1/jobs", headers={"Origin": PAGE}).headers["Access-Control-Allow-Origin"] == PAGE
        assert served.http.get("/v1/jobs", headers={"Origin": "http://localhost:9"}).status_code == 403
        assert served.http.get("/v1/jobs", headers={"X-Forwarded-For": "unknown"}).status_code == 401
