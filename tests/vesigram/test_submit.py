import json
import shutil
import subprocess

import pytest

from tests.served import VESIGRAM, movie


@pytest.fixture
def submit(served, tmp_path):
    def submit(*words):
        command = [*VESIGRAM, "submit", "vesicles", *words, "--url", str(served.http.base_url), "--out", "out"]
        return subprocess.run(
            [*command, "--no-report", "--label", f"test={tmp_path.name}"], cwd=tmp_path, capture_output=True, text=True
        )

    for name in ("a/one.tif", "b/one.tif", "two.tif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(movie()[: 900 if name == "two.tif" else None])
    return submit


def test_it_goes_on_past_a_bad_file_and_a_second_run_does_only_what_is_left(submit, client, tmp_path):
    def jobs():
        return sorted(job.record["name"] for job in client.jobs(labels={"test": tmp_path.name}))

    first = submit("a/one.tif", "two.tif", "b/one.tif")
    assert first.returncode == 2
    assert first.stderr.startswith("1 of 3 files failed:\n  two.tif: two.tif is")
    assert sorted(path.parent.name for path in tmp_path.glob("out/*/summary.json")) == ["b-one", "one"]

    (tmp_path / "two.tif").write_bytes(movie())
    shutil.rmtree(tmp_path / "out" / "b-one")  # As if the first run had been stopped before it fetched this.
    (tmp_path / "a" / "one.tif").touch()
    with (tmp_path / "out" / ".submitted.jsonl").open("a") as journal:
        journal.write('\n["torn')
    second = submit("a/one.tif", "two.tif", "b/one.tif")
    assert (second.returncode, jobs()) == (0, ["one.tif", "one.tif", "two.tif"])
    assert len(list(tmp_path.glob("out/*/summary.json"))) == 3


def test_a_result_under_other_options_is_neither_passed_off_nor_overwritten(submit, tmp_path):
    submit("a/one.tif")
    again = submit("a/one.tif", "--set", "fdr=0.2")
    assert again.returncode == 2
    assert "other options" in again.stderr
    assert json.loads((tmp_path / "out" / "one" / "summary.json").read_bytes())["parameters"]["fdr"] == 0.05
