import numpy as np
import pytest
from helpers import write_las

import phytomass
from phytomass import PhytomassError

FOUR = np.random.default_rng(0).random((4, 3))


def score(source, **more):
    return phytomass.scoreleafwood(input=source, **more)


@pytest.fixture(scope="module")
def small(tree):
    return tree[0][:6000], tree[1][:6000]


@pytest.fixture(scope="module")
def plain(small):
    return pytest.approx(score(np.c_[small])["miou"], abs=1.5)


def test_another_tools_labels_can_be_scored(tmp_path):
    path = write_las(tmp_path / "t.laz", FOUR, label=np.r_[0, 0, 1, 1], theirs=np.r_[0, 1, 1, 1])
    result = score(path, predicted_field="theirs")
    assert result["miou"] == pytest.approx(100 * (1 / 2 + 2 / 3) / 2)
    assert result["output"]["leaf_as_wood"][0] == 1


@pytest.mark.parametrize("theirs", [[0, 0, 1, 1], [0, 1, 2, 2]])
def test_another_tool_may_use_our_coding_or_that_of_the_truth(theirs, tmp_path):
    path = write_las(tmp_path / "t.laz", FOUR, label=np.r_[0, 1, 2, 2], theirs=np.array(theirs))
    assert score(path, predicted_field="theirs", leaf_labels=1, wood_labels=2)["miou"] == 100


def test_a_class_that_is_absent_does_not_count(tmp_path):
    path = write_las(tmp_path / "t.laz", FOUR, label=np.ones(4), theirs=np.r_[0, 1, 1, 1])
    assert score(path, predicted_field="theirs")["miou"] == 75


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([1, 2, 2, 2], {}, "0 for leaf and 1 for wood, but holds 2"),
        ([0, 1, 2, 2], {}, "LEAF_LABELS and WOOD_LABELS"),
        ([0, 1, 2, 2], {"wood_labels": 2}, "Give both"),
        ([0, 1, 2, 2], {"leaf_labels": "1,2", "wood_labels": 2}, "2 is in both"),
        ([0, 1, 2, 2], {"leaf_labels": 5, "wood_labels": 6}, "holds 0, 1, 2"),
        ([0, 1, 2, 2], {"leaf_labels": "leaf", "wood_labels": 6}, "list of numbers"),
    ],
)
@pytest.mark.parametrize("job", [phytomass.scoreleafwood, phytomass.trainleafwood])
def test_labels_whose_meaning_is_unclear_are_refused(job, labels, options, message):
    with pytest.raises(PhytomassError, match=message):
        job(input=np.c_[FOUR, labels], **options)


def test_a_coding_of_the_users_own_scores_the_same(small, plain):
    xyz, wood = small
    assert score(np.c_[xyz, 1 - wood], leaf_labels=1, wood_labels=0)["miou"] == plain
    mixed = np.where(wood, 7 + np.arange(len(xyz)) % 2, 3)
    assert score(np.c_[xyz, mixed], leaf_labels="3", wood_labels=[7, 8])["miou"] == plain


@pytest.mark.parametrize("codes", [(5, 4), (1, 2), (7, 6)])
def test_classification_codes_are_labels_even_where_las_means_ground(codes, small, plain, tmp_path):
    path = write_las(tmp_path / "t.laz", small[0], classification=np.uint8(codes)[small[1]])
    with pytest.raises(PhytomassError, match="for classification codes"):
        score(path)
    assert score(path, leaf_labels=codes[0], wood_labels=codes[1])["miou"] == plain


def test_cloudcompares_field_is_found(small, plain, tmp_path):
    assert score(write_las(tmp_path / "t.laz", small[0], scalar_label=small[1]))["miou"] == plain
    np.savetxt(tmp_path / "t.txt", np.c_[small], header="//X Y Z scalar_label", comments="")
    assert score(tmp_path / "t.txt", label_field="scalar_label")["miou"] == plain


@pytest.mark.parametrize(
    "names", [("oak_leaf", "oak_wood"), ("Leaves-7", "Wood-7"), ("redwood leaf", "redwood wood")]
)
@pytest.mark.parametrize("columns", [3, 4])
def test_a_leaf_file_and_a_wood_file_are_one_tree(names, columns, small, plain, tmp_path):
    for label, name in enumerate(names):
        np.savetxt(tmp_path / f"{name}.txt", np.c_[small][small[1] == label, :columns])
    result = score(tmp_path)
    assert result["mean_miou"] == plain
    assert len(set(result["output"]["tree"])) == 2  # the tree, and all trees


def test_halves_whose_names_do_not_tell_are_refused_until_merged(small, plain, tmp_path):
    for label, name in enumerate("ab"):
        np.savetxt(tmp_path / f"{name}.txt", np.c_[small][small[1] == label])
    with pytest.raises(PhytomassError, match="a holds only leaf and b only wood"):
        score(tmp_path)
    assert score(tmp_path, merge=True)["miou"] == plain
