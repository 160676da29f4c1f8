import subprocess
import sys
from pathlib import Path


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_document(serve, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with serve() as served:
        served.ended(served.submit())
        command = [Path(sys.executable).parent / "schemathesis", "run", served.http.base_url.join("/openapi.json")]
        options = ["--checks", checks, "--max-examples", "10", "--seed", "1", "--phases", "examples,coverage,fuzzing"]
        done = subprocess.run(list(map(str, [*command, *options])), cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
