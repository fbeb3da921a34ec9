import numpy as np
import soundfile

from tests.readers.test_audio import FORMATS, tone
from tests.support import Folder


def test_an_audit_of_audio_as_it_arrives(tmp_path, tiny_encoder):
    settings = f"""[audits.exam]
        kind = "speaking"
        recordings = {{ path = "list.csv", audio = "录音 2027" }}
        annotations = "ratings.csv"
        encoder = {{ model = "{tiny_encoder}", layers = [0] }}
        concepts = ["narrowband"]
        cav_repeats = 2"""
    project, folder, random = Folder(tmp_path, settings), tmp_path / "录音 2027", np.random.default_rng(0)
    folder.mkdir()
    for extension, content in FORMATS.items():
        (folder / f"张 三.{extension}").write_bytes(content())
    for number in range(20):
        soundfile.write(folder / f"{number}.wav", random.normal(0, 0.1, 8000), 8000 if number % 2 else 16_000)
    for name, samples in {"hour": np.tile(tone(8000), 3600), "silent": np.zeros(8000), "10ms": tone(8000)[:80]}.items():
        soundfile.write(folder / f"{name}.wav", samples, 8000)
    (folder / "empty.wav").touch()
    (folder / "truncated.wav").write_bytes((folder / "0.wav").read_bytes()[:9000])
    names = sorted(file.name for file in folder.iterdir())
    (tmp_path / "list.csv").write_text("item,path,speaker\n" + "".join(f"{name},{name},{name}\n" for name in names))
    (tmp_path / "ratings.csv").write_text(
        "item,a,b\n" + "".join(f"{name},{n % 5},{n % 6}\n" for n, name in enumerate(names))
    )
    project.compute()

    assert dict(project.sql("SELECT item, reason FROM excluded_rows WHERE asset = 'embeddings'").to_numpy()) == {
        "10ms.wav": "the audio is shorter than 0.1 seconds",
        "empty.wav": "the file is not readable audio",
        "silent.wav": "the audio is silent",
        "truncated.wav": "the file is cut short",
    }
    acoustics = project.sql("FROM exam.acoustics").set_index("item")
    assert acoustics.loc["hour.wav", "duration"] == 3600
    assert acoustics.loc[["0.wav", "1.wav"], "narrowband"].tolist() == [False, True]
    [share] = project.sql("FROM gated_findings WHERE metric = 'excluded_share'").itertuples()
    assert (share.estimate, share.verdict) == (4 / 32, "inconclusive")
