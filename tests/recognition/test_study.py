"""`recognize`, in the library and on the command line."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from nearfit import Isomap, LocallyLinearClassifier, LocallyLinearEmbedding, load, recognize
from nearfit.images.folders import find_label_pattern, labels_from_names
from nearfit.images.read import read_images
from nearfit.study.baselines import Baselines
from nearfit.study.splits import Split

DIGITS, LABELS = (values[:300] for values in load_digits(return_X_y=True))


def rates(table):
    return table.set_index("method").accuracy


@pytest.mark.filterwarnings("ignore::nearfit.NearfitWarning")
@pytest.mark.parametrize(
    ("method", "steps"),
    [
        ("raw", []),
        ("pca", [PCA(12, svd_solver="full")]),
        ("isomap", [Isomap(n_neighbors=10, n_components=12)]),
        ("lle", [LocallyLinearEmbedding(n_neighbors=10, n_components=12)]),
    ],
)
def test_a_baseline_scores_as_a_plain_pipeline_does(random, method, steps):
    rows, train, test = DIGITS + random.random(DIGITS.shape), np.arange(50), np.arange(50, 300)
    plain = make_pipeline(*steps, KNeighborsClassifier(1)).fit(rows[train], LABELS[train])
    trial = Baselines(rows, LABELS, Split(train, test), -1).run(method, n_components=12)
    assert trial.accuracy == plain.score(rows[test], LABELS[test])


def test_copies_never_cross_a_split(random):
    X, y = np.tile(random.random((80, 30)), (4, 1)), np.tile(np.arange(80) % 4, 4)
    table = recognize(X, y, repeats=3)
    assert table.n_duplicates == 240
    assert table.accuracy.max() < 0.4


@pytest.mark.parametrize(("n_columns", "noise"), [(100, 0.08), (5, 1e-4)])
def test_near_copies_never_cross_a_split(random, n_columns, noise):
    X, y = np.tile(random.random((80, n_columns)), (4, 1)), np.tile(np.arange(80) % 4, 4)
    X += noise * random.normal(size=X.shape)
    table = recognize(X, y, repeats=2)
    assert table.accuracy.max() < 0.45
    assert table.notes[0].startswith("Kept 240 near copies")
    assert rates(recognize(X, y, repeats=1, group_copies=False))["raw"] > 0.8


def test_recognition_is_seeded_and_shows_real_mistakes():
    first, second = (recognize(DIGITS, LABELS, train_per_class=3, repeats=2) for _ in range(2))
    assert first.accuracy.equals(second.accuracy)
    assert set(pickle.loads(pickle.dumps(first)).curves.setting) == {"n_components", "n_neighbors"}
    assert first.mistakes
    assert all(LABELS[a] == LABELS[c] != LABELS[b] for a, b, c in first.mistakes)


def test_the_curves_of_many_tests_come_from_a_sample_of_them(monkeypatch):
    monkeypatch.setattr("nearfit.study.recognition._MOST_CURVE_TESTS", 10)
    curves = recognize(DIGITS, LABELS, train_per_class=3, repeats=1).curves
    np.testing.assert_allclose(10 * curves.accuracy, np.round(10 * curves.accuracy))
    assert curves.accuracy.max() >= 0.6


def test_small_classes():
    table = recognize(DIGITS, LABELS, train_per_class=1, repeats=1)
    assert table.method[table.accuracy.isna()].tolist() == ["pca+lda"]
    with pytest.raises(ValueError, match="Lower train_per_class to 2"):
        recognize(DIGITS[:30], LABELS[:30], train_per_class=5)
    with pytest.raises(ValueError, match="alone in their class"):
        recognize(DIGITS, np.arange(300))


def test_it_trains_on_half_unless_told_otherwise():
    X, y = load_breast_cancer(return_X_y=True)
    assert "285 of 569 samples for training" in recognize(X, y, repeats=1).finding
    assert "57 of 569" in recognize(X, y, train_fraction=0.1, repeats=1).finding
    with pytest.raises(ValueError, match="train_fraction must be"):
        recognize(X, y, train_fraction=70)
    with pytest.raises(ValueError, match="train_per_class and train_fraction"):
        recognize(X, y, train_fraction=0.5, train_per_class=3)


def test_a_given_test_set():
    train = np.flatnonzero(LABELS[:100] < 9)
    table = recognize(DIGITS[train], LABELS[train], test=(DIGITS[98:], LABELS[98:]))
    test = 98 + np.flatnonzero(LABELS[98:] < 9)
    model = LocallyLinearClassifier().fit(DIGITS[train], LABELS[train])
    assert rates(table)["locally-linear"] == model.score(DIGITS[test], LABELS[test])
    assert f"Left out {202 - len(test)} test samples" in table.notes[0]
    assert "2 copies or near copies" in table.notes[1]


def test_the_classifier_is_no_worse_on_the_digits_of_the_demo():
    table = recognize(*load_digits(return_X_y=True), train_per_class=20, repeats=3)
    assert table.finding.startswith("Locally linear classifier did best")


def test_the_classifier_is_no_worse_under_side_light(orl, random):
    faces = read_images(orl, (28, 23)).pixels.reshape(400, 28, 23)
    light = 1 + random.uniform(-1.5, 1.5, (400, 1, 1)) * np.linspace(-1, 1, 23)
    X = np.clip(faces * light, 0, 255).reshape(400, -1)
    found = rates(recognize(X, np.arange(400) // 10, repeats=2))
    assert found["raw"] < 0.75 < found["pca+lda"] < found["locally-linear"]


def test_noise_beside_a_row_counter_is_at_chance(cli, random):
    table = pd.DataFrame(random.normal(size=(200, 4)), columns=list("abcd"))
    table.assign(n=np.arange(200), label=np.repeat(["x", "y"], 100)).to_csv("a.csv", index=False)
    done = cli("recognize a.csv --repeats 3")
    assert done.table.accuracy.max() < 0.6
    assert "little better than chance" in done.err
    assert "--features" not in done.err


def test_pixels_at_chance_point_to_features(cli, random):
    for i, pixels in enumerate(random.integers(0, 256, (80, 8, 8), np.uint8)):
        Image.fromarray(pixels).save(f"{'ant' if i % 2 else 'bee'}_{i}.png")
    done = cli("recognize . --repeats 3")
    assert "little better than chance" in done.err
    assert "--features dinov2" in done.err


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("Ada_Byron_01 Ada_Byron_02 Ada_Yonath_01 Ada_Yonath_02", ["Ada_Byron", "Ada_Yonath"]),
        ("subject01.sad subject01.wink subject02.sad subject02", ["subject01", "subject02"]),
        ("cat.0 cat.12 dog.0 dog.1", ["cat", "dog"]),
        ("obj1__0 obj1__1 obj20__0 obj20__1", ["obj1", "obj20"]),
        ("s1_1 s1_2 s2_1 s2_2", ["s1", "s2"]),
        ("person_1_1 person_1_2 person_2_1 person_2_2", ["person_1", "person_2"]),
    ],
)
def test_usual_names_give_their_classes(names, labels):
    stems = names.split()
    assert labels_from_names(stems, find_label_pattern(stems)) == np.repeat(labels, 2).tolist()


def test_a_camera_s_names_give_no_classes():
    assert find_label_pattern([f"IMG_{i:04}" for i in range(20)]) is None


def test_classes_from_names_with_a_test_folder(cli):
    for i in range(100):
        (folder := Path("train" if i < 90 else "test")).mkdir(exist_ok=True)
        Image.fromarray(np.uint8(15 * DIGITS[i]).reshape(8, 8)).save(
            folder / f"d{LABELS[i]}-{i}.png"
        )
    done = cli("recognize train --test test --save model --report report.html")
    assert "10 classes, 90 training samples, 10 test samples" in done.err
    assert rates(done.table)["locally-linear"] >= 0.8
    assert load("model").classes_.tolist() == [f"d{digit}" for digit in range(10)]
    assert "finds no class" in cli("recognize train --label-pattern x(.)").err


def test_a_test_table_is_matched_by_name(cli):
    wine = load_wine(as_frame=True).frame
    wine[::2].to_csv("train.csv", index=False)
    wine[1::2][wine.columns[::-1]].to_csv("test.csv", index=False)
    assert rates(cli("recognize train.csv --test test.csv").table)["locally-linear"] > 0.93


def test_a_class_with_one_image_can_be_saved(cli, digit_folder):
    (digit_folder / "zero").mkdir()
    Image.fromarray(np.uint8(15 * DIGITS[0]).reshape(8, 8)).save(digit_folder / "zero" / "1.png")
    assert "1 class of one sample" in cli("recognize digits --repeats 1 --save model").err
    assert cli("apply model digits/zero").table.predicted.tolist() == ["zero"]

    Path("one each").mkdir()
    for name in ("zero", "three"):
        shutil.copy(digit_folder / name / "1.png", f"one each/{name}.png")
    assert cli("recognize --label-pattern .+ --save model", "one each").code == 0
    assert cli("apply model digits/three/1.png").table.predicted.tolist() == ["three"]
