import json

import numpy as np
import pandas as pd
import pytest

from biofuse import Config, InputError, Verifier
from biofuse.ecg import Ecg
from biofuse.ecg.encoder import SHIPPED, load_model
from biofuse.ecg.leads import LEADS
from biofuse.ecg.training.examples import examples_of
from biofuse.evaluation import evaluate, train

torch = pytest.importorskip("torch", reason="needs the train extra")
pytest.importorskip("onnxscript", reason="needs the train extra")


def test_a_fine_tuned_model_is_calibrated_and_loads(ecg_cohort, tmp_path, biofuse_command, heart):
    shipped = {path: path.read_bytes() for path in SHIPPED.iterdir()}
    code, output, _ = biofuse_command(
        "train", ecg_cohort, "--out", tmp_path / "model", "--steps", 5, "--json"
    )
    done = json.loads(output)
    assert (code, done["learnt_from"], len(done["held_out"])) == (0, 30, 10)
    assert done["trained"]["eer"] <= done["shipped"]["eer"] + 0.03
    assert shipped == {path: path.read_bytes() for path in SHIPPED.iterdir()}
    assert Ecg(done["model"]).model_id != Ecg().model_id
    assert Ecg(done["model"]).calibration not in (None, Ecg().calibration)

    config = Config(options={"ecg": {"model": done["model"]}})
    with Verifier(config=config, target_fmr=0.01) as verifier:
        verifier.enroll("alice", ecg=heart(1))
        assert verifier.verify("alice", ecg=heart(1, 1))
        assert not verifier.verify("alice", ecg=heart(2, 1))
    assert evaluate(ecg_cohort, config=config).systems["ecg"].eer.value < 0.05


def test_an_untaught_model_is_said_to_be_no_better_and_replaces_an_earlier_one_whole(ecg_cohort, tmp_path):
    for path in SHIPPED.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    done = train(ecg_cohort, tmp_path, from_scratch=True, steps=1)
    assert done.verdict != "better"
    assert load_model(tmp_path).joint is None
    assert Ecg(tmp_path).calibration is not None


@pytest.mark.parametrize("joint", [False, True])
def test_training_is_seeded_and_learns(leads, joint):
    from biofuse.ecg.training.learning import loss_of, teach
    from biofuse.ecg.training.networks import JointNetwork, LeadNetwork
    from biofuse.ecg.training.pairs import Pairs

    examples = [
        example
        for person in range(12)
        for visit in range(1 + person % 2)
        for example in examples_of(leads(LEADS[:12], visit, person), str(person), str(visit))
    ]

    def loss_after(steps):
        torch.manual_seed(0)
        network, pairs = JointNetwork() if joint else LeadNetwork(), Pairs(examples, joint)
        lesson = pairs.batch(200, 8)
        teach(network, pairs, steps)
        return loss_of(network.train(), lesson).item()

    assert loss_after(1) == loss_after(1) > loss_after(12) + 0.5


def test_the_shipped_networks_load_for_fine_tuning(leads):
    from biofuse.ecg.lead_sets import JOINT_LEADS
    from biofuse.ecg.training.networks import JointNetwork, LeadNetwork

    model, beats = load_model(), Ecg().extract(leads(JOINT_LEADS))["beats"].astype(np.float32)
    for kind, path, encoder, inputs in [
        (LeadNetwork, model.encoder_path, model.encoder, beats),
        (JointNetwork, model.joint_path, model.joint, beats[None]),
    ]:
        intervals = np.full(len(inputs), 0.8, np.float32)
        vectors = kind.load(path).eval()(torch.tensor(inputs), torch.tensor(intervals[:, None]))
        assert vectors.detach().numpy() == pytest.approx(encoder(inputs, intervals), abs=1e-3)


def test_bad_requests_are_refused_and_lose_nothing(ecg_cohort, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("mine")
    for out, complaint in [
        (SHIPPED, "shipped"),
        (tmp_path, "other files"),
        (tmp_path / "notes.txt", "cannot be written"),
    ]:
        with pytest.raises(InputError, match=complaint):
            train(ecg_cohort, out)
    with pytest.raises(InputError, match="hold_out"):
        train(ecg_cohort, tmp_path / "model", hold_out=1)
    monkeypatch.chdir(ecg_cohort.parent)
    rows = pd.read_csv(ecg_cohort)
    for people, complaint in [(6, "to hold out"), (15, "besides those")]:
        with pytest.raises(InputError, match=complaint):
            train(rows[rows.subject.isin(rows.subject.unique()[:people])], tmp_path / "model")
    assert (tmp_path / "notes.txt").read_text() == "mine"
