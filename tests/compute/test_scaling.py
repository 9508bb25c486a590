import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fewfit.compute.scaling import Scaler

rng = np.random.default_rng(0)
TABLE = np.column_stack(
    [
        rng.normal(50, 7, 5000),
        rng.exponential(1e4, 5000),
        rng.integers(0, 2, 5000),
        np.full(5000, 0.1),
    ]
)


def test_standardises_but_leaves_indicators_and_constants():
    scaled = Scaler().fit_transform(TABLE)
    assert_allclose(scaled[:, :2].std(axis=0), 1, atol=0.02)
    assert_array_equal(scaled[:, 2], TABLE[:, 2])
    assert_allclose(scaled[:, 3], 0, atol=1e-12)


def test_an_outlier_changes_little():
    spoiled = TABLE.copy()
    spoiled[0, 0] = 1e9
    assert Scaler().fit(spoiled).scale_[0] == pytest.approx(7, rel=0.03)


def test_a_columns_unit_does_not_matter():
    rescaled = TABLE * [1000, 1, 1, 1]
    assert_allclose(Scaler().fit_transform(rescaled), Scaler().fit_transform(TABLE), atol=1e-9)


def test_auto_leaves_a_shared_unit_alone():
    pixels = rng.integers(0, 256, (300, 64)) * (rng.random((300, 64)) < 0.5)
    for X in (pixels, rng.normal(size=(300, 384)) / 20, sparse.csr_array(TABLE)):
        assert Scaler().fit(X).is_identity
        assert not Scaler(True).fit(X).is_identity
    assert not Scaler().fit(pixels * np.logspace(0, 3, 64)).is_identity
    assert Scaler(False).fit(TABLE).is_identity


def test_sparse_input_stays_sparse():
    scaled = Scaler(True).fit_transform(sparse.csr_array(TABLE))
    assert_allclose(scaled.toarray()[:, :2].std(axis=0), 1)


@pytest.mark.parametrize("n", [30, 300, 5000])
@pytest.mark.parametrize("share", [0, 0.02, 0.15])
@pytest.mark.parametrize("wild", [999, -9999, 1e300, "scattered"])
def test_wild_cells_leave_the_spread_as_it_was(n, share, wild):
    rng = np.random.default_rng(n)
    clean = rng.uniform(20, 80, (n, 1))
    spoiled, count = clean.copy(), max(1, int(share * n))
    spoiled[:count, 0] = 10 ** rng.uniform(3, 9, count) if wild == "scattered" else wild
    scaler = Scaler().fit(spoiled)
    assert scaler.scale_[0] == pytest.approx(clean[count:].std(), rel=0.05)
    assert scaler.offset_[0] == pytest.approx(clean[count:].mean(), rel=0.05)


def test_wild_cells_among_zeros_indicators_and_sparse_values():
    rng = np.random.default_rng(0)
    clean = np.column_stack([rng.uniform(1, 2, 400) * (rng.random(400) < 0.1), TABLE[:400, 2]])
    spoiled = np.vstack([clean, [1e7, 99999]])
    for form in (np.asarray, sparse.csr_array):
        expected = Scaler(True).fit(form(clean)).scale_
        assert_allclose(Scaler(True).fit(form(spoiled)).scale_, expected, rtol=0.02)


@pytest.mark.parametrize("factor", [1e-310, 1e-200, 1e-30, 1e30, 1e200, 1e302])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_extreme_column_is_as_if_rescaled(factor, form):
    expected, got = (
        sparse.csr_array(Scaler(True).fit_transform(form(X))).toarray()
        for X in (TABLE[:200, :3], TABLE[:200, :3] * [factor, factor, 1])
    )
    assert_allclose(got, expected, atol=1e-9)


VECTORS = rng.normal(size=(400, 96)) * rng.uniform(0.03, 0.07, 96)
VECTORS[:, 40] *= 1e-30  # sentence models have such dead coordinates
BESIDE = {
    "one-hot": np.eye(3)[rng.integers(0, 3, 400)],
    "three values": rng.integers(0, 3, (400, 1)) / 2,
    "a dozen": rng.normal(size=(400, 12)) * np.logspace(0, 4, 12),
    "tiny": rng.normal(size=(400, 1)) * 1e-6,
}


@pytest.mark.parametrize("name", BESIDE)
@pytest.mark.parametrize("at", [0, 96])
def test_a_block_keeps_its_proportions_beside_other_columns(name, at):
    others = BESIDE[name]
    X = np.hstack([VECTORS[:, :at], others, VECTORS[:, at:]])
    scaler = Scaler().fit(X)
    assert_array_equal(scaler.blocks_, np.insert(np.zeros(96), at, np.full(others.shape[1], -1)))
    scaled, in_block = scaler.transform(X), scaler.blocks_ == 0
    assert np.ptp(scaler.scale_[in_block]) == 0
    assert scaled[:, in_block].var(axis=0).sum() == pytest.approx(48)
    assert_allclose(scaled[:, ~in_block], Scaler().fit_transform(others))


def test_blocks_get_equal_shares_whatever_their_unit_and_width():
    pixels = np.random.default_rng(1).integers(0, 256, (400, 64))
    X = np.hstack([pixels, VECTORS])
    scaler = Scaler().fit(X)
    assert sorted(np.bincount(scaler.blocks_)) == [64, 96]
    assert_allclose(np.bincount(scaler.blocks_, scaler.transform(X).var(axis=0)), 48)


def test_named_blocks_are_kept_apart_and_others_still_found():
    X = np.hstack([VECTORS, VECTORS[::-1, :64], TABLE[:400, :2], VECTORS[:, :3]])
    scaler = Scaler().fit(X, blocks=np.repeat([-1, 0, -1, 1], [96, 64, 2, 3]))
    assert_array_equal(scaler.blocks_, np.repeat([2, 0, -1, 1], [96, 64, 2, 3]))
    assert_allclose(
        np.bincount(scaler.blocks_ + 1, scaler.transform(X).var(axis=0)), [2, 48, 3, 48]
    )
    with pytest.raises(ValueError, match="blocks must hold"):
        Scaler().fit(X, blocks=[0, 1])


def test_a_lone_block_survives_wild_cells_and_extreme_magnitudes():
    spoiled = VECTORS.copy()
    spoiled[3, 7] = 99999
    assert Scaler().fit(spoiled).is_identity
    for X in (VECTORS * 1e-200, VECTORS * 1e200, sparse.csr_array(VECTORS * 1e-200)):
        scaler = Scaler().fit(X)
        assert np.ptp(scaler.scale_) == 0
        assert 1 < abs(scaler.transform(X)).max() < 100


def test_units_that_drift_are_no_block():
    X = np.random.default_rng(2).normal(size=(300, 400)) * np.logspace(0, 3, 400)
    assert (Scaler().fit(X).blocks_ == -1).all()
