import numpy as np
import pytest
import statsmodels.api as sm
import torch
from captum.concept import TCAV, Classifier, Concept
from sklearn.linear_model import LogisticRegression

from benchmarks import calibration
from benchmarks.simulation import simulate_exam
from bias_assets import Ability, Resampler, concept_effect, conditional_gap, fit_cav, tcav_score
from bias_assets.models.gradients import inspect_layers
from bias_assets.speaking.cavs import probe_samples
from bias_assets.speaking.scorer import predict
from bias_assets.speech.clips import assign_splits


@pytest.mark.parametrize("scale", [0.01, 1, 30])
@pytest.mark.parametrize("width", [1, 5, 300])
def test_a_cav_is_the_unit_normal_of_scikit_learns_probe(width, scale):
    random = np.random.default_rng(0)
    concept = np.arange(80) < 40
    points = scale * (random.standard_t(2, (80, width)) + concept[:, None] * random.normal(size=width) + 3)
    probe, cav = (
        LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-12).fit(points, concept),
        fit_cav(points, concept=concept),
    )
    np.testing.assert_allclose(cav.vector, probe.coef_[0] / np.linalg.norm(probe.coef_), atol=1e-4)
    np.testing.assert_allclose(
        points @ cav.vector * cav.slope + cav.intercept, probe.decision_function(points), atol=2e-3
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_textbook_score_equals_captums_given_the_same_cav(tmp_path):
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Linear(6, 8), torch.nn.Tanh(), torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1)
    )
    inputs = 6 * torch.randn(400, 6)
    [view] = inspect_layers(model, ["0"], inputs.numpy(), np.zeros(400, int))
    cav = fit_cav(view.activations, concept=inputs[:, 0].numpy() > 0).vector

    class Given(Classifier):
        def __init__(self):
            pass

        def train_and_eval(self, dataloader, **_):
            return {"accs": torch.tensor(1.0)}

        def weights(self):
            return torch.from_numpy(np.stack([cav, -cav]))

        def classes(self):
            return [0, 1]

    sets = [Concept(i, str(i), torch.utils.data.DataLoader(inputs[i::2], batch_size=50)) for i in range(2)]
    theirs = TCAV(model, ["0"], classifier=Given(), save_path=str(tmp_path)).interpret(inputs, [sets], target=0)
    ours = tcav_score(view.gradients, cav=cav)
    assert 0.02 < ours < 0.98
    assert ours == pytest.approx(theirs["0-1"]["0"]["sign_count"][0].item())


def test_probes_never_train_on_their_held_out_speakers():
    speakers = np.arange(600) // 10
    samples = list(probe_samples((speakers < 7).astype(float), speakers, repeats=6, seed=0))
    assert len(samples) == 6
    for positive, negative, held_out in samples:
        assert positive.sum() == negative.sum() >= 30
        assert not set(speakers[positive | negative]) & set(speakers[held_out])


@pytest.fixture
def layer():
    random = np.random.default_rng(0)
    concept, truth = random.random(300) < 0.5, random.normal(size=300)
    activations = random.normal(size=(300, 7)) + np.outer(concept, random.normal(size=7)) + truth[:, None]
    return concept, activations, truth[:, None] + random.normal(0, 0.5, (300, 3)), Resampler(np.arange(300) // 3)


def test_the_effect_is_the_mean_gradient_times_the_pattern(layer):
    concept, activations, ratings, resample = layer
    gradients, ability = np.cos(activations), Ability.from_ratings(ratings, reliability=1)
    pattern = sm.OLS(activations, sm.add_constant(np.column_stack([concept, ratings.mean(axis=1)]))).fit().params[1]
    effect = concept_effect(activations, gradients, concept=concept, ability=ability, resample=resample)
    assert effect.value == pytest.approx(gradients.mean(axis=0) @ pattern)


def test_with_a_linear_head_the_effect_is_the_conditional_gap(layer):
    concept, activations, ratings, resample = layer
    weights, ability = np.arange(7.0), Ability.from_ratings(ratings)
    effect = concept_effect(
        activations, np.tile(weights, (300, 1)), concept=concept, ability=ability, resample=resample
    )
    gap = conditional_gap(activations @ weights, group=concept, ability=ability, resample=resample)
    assert (effect.value, effect.ci_low) == pytest.approx((gap.value, gap.ci_low))


@pytest.fixture(scope="module")
def world():
    exam = simulate_exam(train=60, test=125, noise=0.3)
    scorer, splits = calibration.train_on(exam), assign_splits(exam.recordings)
    return calibration.World.of(scorer, exam.embeddings, predict(scorer, exam.embeddings, splits).rows, exam.ratings)


@pytest.mark.parametrize("null", [calibration.random_labels, calibration.unequal_ability])
def test_false_alarms(world, null):
    rates = calibration.rates(world, null, 400)
    assert 0.02 <= rates["rejects 0"] <= 0.07
    assert rates["fails"] <= 0.01


def test_power_and_coverage(world):
    rates = calibration.rates(world, calibration.planted, 400)
    assert rates["rejects 0"] >= 0.9
    assert 0.93 <= rates["covers"] <= 0.97


def test_the_calibration_catches_an_uncorrected_test(world):
    assert calibration.rates(world, calibration.unequal_ability, 50, raters=2, corrected=False)["rejects 0"] > 0.2


def test_a_fair_accurate_scorer_passes_everything():
    verdicts = calibration.fair_scorer_verdicts(10, noise=0.25)
    assert verdicts["passes all"] >= 0.8
    assert verdicts["fails any"] == 0
