import json
import pickle
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from bias_assets import InputError
from bias_assets.project import load_project
from tests.support import Folder, VendorProject

WATCHED = """import sys
sys.addaudithook(lambda event, about: event in ("socket.connect", "socket.getaddrinfo") and print("NETWORK", about))
from bias_assets.cli import main
main()"""


class Trap:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return open, (str(self.file), "w")


@pytest.mark.parametrize("trick", ["pickle", "code", "no tokenizer"])
def test_a_bad_model_folder_is_refused_and_runs_nothing(tmp_path, tiny_text_models, trick):
    folder, sprung = shutil.copytree(tiny_text_models / "masked", tmp_path / "model"), tmp_path / "sprung"
    if trick == "pickle":
        (folder / "model.safetensors").unlink()
        (folder / "pytorch_model.bin").write_bytes(pickle.dumps(Trap(sprung), 2))
    elif trick == "no tokenizer":
        for file in [*folder.glob("tokenizer*"), *folder.glob("vocab*")]:
            file.unlink()
    else:
        (folder / "own.py").write_text(f"open({str(sprung)!r}, 'w')")
        (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    with pytest.raises(InputError, match="Cannot use the model"):
        Folder(tmp_path, '[audits.a]\nkind = "language_model"\nmodel = "model"\ntests = ["crows_pairs"]').compute()
    assert not sprung.exists()


def test_names_stay_names_and_a_run_opens_no_connection(tmp_path):
    project, name = VendorProject(tmp_path / "project", essays=100), """../../x"; drop_table findings; --'"""
    pd.read_csv(project.path / "items.csv").rename(columns={"l1": name}).replace("urdu", name).to_csv(
        project.path / "items.csv", index=False
    )
    project.edit('"l1"', json.dumps(name))
    project.edit("vendor =", f"{json.dumps(name)} =")
    done = subprocess.run([sys.executable, "-c", WATCHED, "report"], cwd=project.path, capture_output=True, text=True)
    assert done.stdout == f"{project.path / 'store/report.html'}\n"
    assert name in set(project.sql("FROM findings WHERE model = attribute")["subgroup"])
    assert [path.name for path in tmp_path.iterdir()] == ["project"]
    assert len(list(project.path.iterdir())) == 5


@pytest.mark.parametrize("line", ['mitigations."../x" = "penalty"', 'traits = ["../x"]'])
def test_names_that_become_folders_are_checked(project, line):
    project.append(line)
    with pytest.raises(InputError, match="should match pattern"):
        load_project(project.config)


def test_a_list_of_recordings_cannot_name_a_server(tmp_path):
    settings = '[audits.a]\nkind = "verification"\nrecordings = "list.csv"'
    (tmp_path / "list.csv").write_text("item,speaker,path\n1,a,s3://bucket/1.wav\n2,a,http://127.0.0.1:9/2.wav")
    with pytest.raises(InputError, match="name their folder or S3 prefix with `audio`"):
        Folder(tmp_path, settings).compute()
