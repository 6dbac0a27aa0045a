import json
import shutil
from types import SimpleNamespace

import pytest
from transformers import AutoModelForCausalLM, dynamic_module_utils

from rewards.judges.checking import check_judge
from rewards.judges.spec import Judge
from rewards.refusals import Refusal
from tests.support import folders
from tests.support.exports import exported, trained_run, unpacked
from tests.support.playground import playground_reply
from tests.support.tiny_judges import save_tiny_chat_judge
from webapp.serving_lines import loading_lines, vllm_line
from workers.engine import vllm_server
from workers.exporting import ExportContents
from workers.spec import RunSpec

VARIABLE = "GRADELOOP_ALLOW_REMOTE_CODE"
OWN_CODE = """
import os
from transformers import LlamaConfig, LlamaForCausalLM

class OursConfig(LlamaConfig):
    model_type = "ours"

    def __init__(self, **values):
        open(os.environ["OURS_HAS_RUN"], "w").close()
        super().__init__(**values)

class OursForCausalLM(LlamaForCausalLM):
    config_class = OursConfig
"""


@pytest.fixture
def has_run(tmp_path, monkeypatch):
    """A file that the model's code writes."""
    monkeypatch.setenv("OURS_HAS_RUN", str(tmp_path / "has run"))
    return tmp_path / "has run"


@pytest.fixture(scope="module")
def custom_model(tiny_model, tmp_path_factory):
    folder = save_tiny_chat_judge(tiny_model.with_name("custom"))
    own = {"AutoConfig": "ours.OursConfig", "AutoModelForCausalLM": "ours.OursForCausalLM"}
    config = json.loads((folder / "config.json").read_text())
    changes = {"model_type": "ours", "architectures": ["OursForCausalLM"], "auto_map": own}
    (folder / "config.json").write_text(json.dumps(config | changes))
    (folder / "ours.py").write_text(OWN_CODE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path_factory.mktemp("modules")))
        yield folder
    shutil.rmtree(folder)


@pytest.fixture
def allowed(monkeypatch):
    monkeypatch.setenv(VARIABLE, "1")


@pytest.mark.django_db(transaction=True)
def test_by_default_training_a_judge_and_the_playground_refuse_and_name_the_variable(tmp_path, custom_model, has_run):
    finished = folders.attempt(folders.prepare(tmp_path / "run", custom_model))
    assert finished.outcome == "failed"
    assert "needs code of its own" in finished.reason
    assert VARIABLE in finished.advice
    with pytest.raises(Refusal, match=VARIABLE):
        check_judge(Judge(model=str(custom_model), kind="chat"))
    with pytest.raises(Refusal, match=VARIABLE):
        playground_reply(custom_model, "Hello")
    assert not has_run.exists()


@pytest.mark.django_db(transaction=True)
def test_once_allowed_it_judges_and_chats(custom_model, has_run, allowed):
    check_judge(Judge(model=str(custom_model), kind="chat"))
    assert has_run.exists()
    assert isinstance(playground_reply(custom_model, "Hello", max_new_tokens=2), str)


@pytest.mark.slow
def test_once_allowed_it_trains_against_a_reference_copy_of_itself(tmp_path, custom_model, has_run, allowed):
    folder = folders.train(tmp_path / "run", custom_model, steps=1, tuning="full", kl_weight=0.1)
    assert folder.checkpoint_steps() == [1]
    assert has_run.exists()


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_its_export_carries_the_code_and_says_to_trust_it(tmp_path, custom_model, has_run, allowed, tuning):
    export = exported(trained_run(custom_model, steps=1, tuning=tuning), "merged")
    folder, contents = unpacked(export, tmp_path), ExportContents(**export.contents)

    assert type(AutoModelForCausalLM.from_pretrained(folder, trust_remote_code=True)).__name__ == "OursForCausalLM"
    assert (folder / "ours.py").read_text() == OWN_CODE
    assert "--trust-remote-code" in vllm_line(export.name, contents)
    assert loading_lines(export.name, contents).count("trust_remote_code=True") == 2
    for card in (folder / "README.md", export.path / "README.md"):
        assert card.read_text().count('from_pretrained("path/to/this/folder", trust_remote_code=True)') == 2


@pytest.mark.parametrize("value", ["", "0", "true"])
def test_a_runs_vllm_server_is_told(tiny_model, monkeypatch, value):
    commands = []

    def note(command, _environment):
        commands.append(command)
        return SimpleNamespace(wait_until=lambda *_: None)

    monkeypatch.setenv(VARIABLE, value)
    monkeypatch.setattr(vllm_server, "ServerProcess", note)
    monkeypatch.setattr(vllm_server, "_keep_to_loopback", lambda: None)
    vllm_server.start_server(RunSpec(model=str(tiny_model), sampler="vllm", sampler_devices=1), 64)
    assert ("--trust-remote-code" in commands[0]) == (value == "true")
