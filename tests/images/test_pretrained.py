"""Pretrained features, with the real model. `make test-vision` runs these, and downloads it."""

import os
import shutil
import tarfile

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

import nearfit

pytestmark = pytest.mark.skipif(
    not os.environ.get("NEARFIT_TEST_VISION"), reason="`make test-vision` runs these"
)
TEMPLE, FLOWER = (photo[::2, ::2] for photo in load_sample_images().images)


def save_model(folder, kind, **sizes):
    """A tiny model with random weights, as transformers saves one."""
    import transformers

    transformers.set_seed(0)
    config = transformers.AutoConfig.for_model(kind, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text('{"image_mean": 0.5, "image_std": 0.5}')
    return folder


@pytest.fixture
def local_model(tmp_path):
    sizes = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
    return save_model(tmp_path / "network", "vit", intermediate_size=16, **sizes)


def test_features_equal_the_published_pipeline():
    """At 224 x 224 nothing is resized, so both see the same pixels."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    picture = Image.fromarray(TEMPLE).resize((224, 224))
    processor = AutoImageProcessor.from_pretrained("facebook/dinov2-small")
    inputs = processor(picture, do_resize=False, do_center_crop=False, return_tensors="pt")
    with torch.inference_mode():
        expected = AutoModel.from_pretrained("facebook/dinov2-small")(**inputs).pooler_output
    np.testing.assert_allclose(nearfit.describe_images([picture]), expected, atol=1e-3)


def test_colour_and_shape_matter_but_size_and_company_do_not(tmp_path):
    flower = Image.fromarray(FLOWER)
    flower.save(tmp_path / "flower.png")
    variants = [flower, flower.resize((640, 428)), flower.convert("L"), flower.resize((100, 400))]
    rows = nearfit.describe_images([*variants, FLOWER / 255, TEMPLE])
    larger, grey, squashed, floats, temple = np.linalg.norm(rows[1:] - rows[0], axis=1)
    assert floats < 1e-2
    assert 2 * larger < min(grey, squashed) < temple
    np.testing.assert_allclose(nearfit.describe_images(tmp_path), rows[:1], atol=1e-3)


def test_results_do_not_depend_on_threads(local_model, random):
    images = random.random((11, 20, 30, 3))
    np.testing.assert_array_equal(
        *(nearfit.describe_images(images, local_model, n_jobs=n_jobs) for n_jobs in (1, 2))
    )


def test_a_convolutional_model_in_a_folder(tmp_path):
    sizes = {"embedding_size": 4, "hidden_sizes": [8, 12], "depths": [1, 1]}
    folder = save_model(tmp_path, "resnet", **sizes)
    assert nearfit.describe_images([TEMPLE, FLOWER[:1]], folder).shape == (2, 12)


def test_pickled_weights_are_not_loaded(local_model):
    import torch
    from safetensors.torch import load_file

    torch.save(load_file(local_model / "model.safetensors"), local_model / "pytorch_model.bin")
    (local_model / "model.safetensors").unlink()
    with pytest.raises(ValueError, match=r"needs config\.json, .* model\.safetensors"):
        nearfit.describe_images([TEMPLE], local_model)


def test_a_model_that_brings_its_own_code_is_refused(local_model):
    (local_model / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}'
    )
    (local_model / "own.py").write_text(f"open({str(local_model / 'ran')!r}, 'w').close()")
    with pytest.raises(ValueError, match="could not be loaded"):
        nearfit.describe_images([TEMPLE], local_model)
    assert not (local_model / "ran").exists()


def test_commands_and_their_saved_models(cli, digit_folder, local_model):
    done = cli("recognize digits --features network --repeats 1 --save model --report a.html")
    assert "48 features each" in done.err
    assert cli("apply model digits/three/0.png").table.predicted.tolist() == ["three"]

    drawn = cli("embed digits --features network --save map --thumbnails --plot a.png").table
    np.testing.assert_allclose(cli("apply map digits").table.dim1, drawn.dim1, atol=1e-3)
    assert cli("compare digits --features network --neighbors 6").code == 0

    shutil.rmtree(local_model)
    assert "must be dinov2, or a folder" in cli("apply model digits").err


def test_ants_and_bees(cli, shared):
    with tarfile.open(shared / "ants_bees.tar.gz") as archive:
        archive.extractall("photos", filter="data")
    table = cli("recognize photos --features dinov2 --train-per-class 10").table
    assert table.set_index("method").accuracy["locally-linear"] >= 0.87

    # Bees lie to one side of the ants on the map.
    drawn = cli("embed photos --features dinov2").table
    assert abs(drawn.dim1.corr(drawn.label == "bees")) > 0.5
