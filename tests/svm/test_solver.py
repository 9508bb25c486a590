"""The solver on the general problem, judged by the optimality conditions alone."""

from contextlib import closing
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from fewfit.compute.kernels import RBF, Kernel
from fewfit.compute.rows import RowFormat
from fewfit.compute.threads import ThreadPool
from fewfit.svm import decomposition
from fewfit.svm.budget import Budget
from fewfit.svm.gram import Computed
from fewfit.svm.kkt import BETA, GRADIENT, initial_state, status_of
from fewfit.svm.pairs import solve_pairs
from fewfit.svm.problems import Problem, Problems, pair_problems, two_class
from fewfit.svm.selection import working_set
from fewfit.svm.solver import Limits, solve

pytestmark = pytest.mark.kernels

POOL = ThreadPool(1)


def matrices(n, rng, gamma=0.3):
    X = rng.normal(size=(n, 5))
    rows = RowFormat.of(X).rows(X, np.float32)
    return Computed(Kernel(RBF, gamma), rows), rbf_kernel(X, gamma=gamma)


def random_problem(positions, rng, n_groups):
    """Bounds on either side of zero or both on one, some of them equal, and a start within."""
    n = len(positions)
    lower = rng.uniform(-1, 0.3, n)
    upper = lower + rng.uniform(0, 1.5, n) * (rng.random(n) > 0.05)
    start = np.clip(rng.normal(size=n) * (rng.random(n) < 0.3), lower, upper)
    groups = rng.random(n) < 0.3 if n_groups == 2 else None
    return Problem(positions, rng.normal(size=n), lower, upper, start, groups)


def assert_optimal(K, problem, beta, intercept, tol):
    gradient = problem.linear - K[np.ix_(problem.positions, problem.positions)] @ beta
    assert (problem.lower <= beta).all()
    assert (beta <= problem.upper).all()
    multipliers = []
    for own in [slice(None)] if problem.groups is None else [problem.groups, ~problem.groups]:
        assert beta[own].sum() == pytest.approx(problem.start[own].sum())
        top = gradient[own][(beta < problem.upper)[own]].max()
        bottom = gradient[own][(beta > problem.lower)[own]].min()
        assert top - bottom < 1.2 * tol  # float32, with no reference
        multipliers.append((top + bottom) / 2)
    assert intercept == pytest.approx(np.mean(multipliers), abs=tol)


@pytest.mark.parametrize("n_groups", [1, 2])
@pytest.mark.parametrize(("n", "copies"), [(37, 1), (900, 1), (900, 2), (4500, 1)])
def test_one_general_problem(n, copies, n_groups):
    rng = np.random.default_rng(n)
    gram, K = matrices(n, rng)
    problem = random_problem(np.arange(n).repeat(copies), rng, n_groups)
    solution = solve(gram, problem, Limits(0.01), POOL)
    assert solution.violation <= 0.01
    assert_optimal(K, problem, solution.beta, solution.intercept, 0.01)
    again = solve(gram, problem._replace(start=solution.beta), Limits(0.012), POOL)
    assert again.steps == 0


@pytest.mark.parametrize("n_groups", [1, 2])
def test_general_problems_in_a_batch(n_groups):
    rng = np.random.default_rng(0)
    gram, K = matrices(1000, rng)
    problems = [
        random_problem(np.sort(rng.choice(1000, size, replace=False)), rng, n_groups)
        for size in (40, 33, 128, 65, 700)
    ]
    machines = solve_pairs(gram, 1000, Problems.of(problems), Limits(), POOL)
    for problem, beta, intercept in zip(
        problems, machines.weights.T.toarray(), machines.intercepts, strict=True
    ):
        assert_optimal(K, problem, beta[problem.positions], intercept, 1e-3)


def test_limits_on_steps_work_and_time_end_a_solve():
    rng = np.random.default_rng(0)
    gram, _ = matrices(3000, rng)
    problem = two_class(np.arange(3000), rng.choice([-10.0, 10.0], 3000))
    whole = solve(gram, problem, Limits(), POOL)
    assert solve(gram, problem, Limits(steps=50), POOL).steps == 50
    assert solve(gram, problem, Limits(deadline=0), POOL).steps == 0
    assert solve(gram, problem, Limits(work=whole.work / 10), POOL).work < whole.work / 2


def test_the_pairs_problems_are_those_of_their_classes():
    members = [np.array([0, 1]), np.array([], int), np.array([2, 4, 5])]
    problems = pair_problems(members, np.arange(1.0, 7)).scaled(2)
    assert problems.sizes.tolist() == [2, 5, 3]
    assert_array_equal(problems[1].positions, [0, 1, 2, 4, 5])
    assert_array_equal(problems[1].linear, [1, 1, -1, -1, -1])
    assert_array_equal(problems[1].lower + problems[1].upper, [2, 4, -6, -10, -12])


@pytest.mark.parametrize("n_groups", [1, 2])
def test_a_working_set_holds_the_most_violating_pair_of_each_group(n_groups):
    problem = random_problem(np.arange(5000), np.random.default_rng(0), n_groups)
    state = initial_state(problem)
    status = status_of(state)
    chosen, rest = working_set(state, status, 200, np.zeros(5000, bool))
    assert len(chosen) == 200
    assert_array_equal(np.sort(np.append(chosen, rest)), np.arange(5000))
    assert_allclose(status_of(state.take(chosen, axis=1)).violation, status.violation)


@pytest.fixture
def as_if_large(monkeypatch):
    """Gives a few thousand variables the rounds of a large problem."""
    for name in "_LEAST_LATE_WORK", "_LATE_AFTER_WORK", "_LARGE_SET", "_MANY_FREE":
        monkeypatch.setattr(decomposition, name, 0)


@pytest.mark.parametrize(("copies", "n_groups"), [(1, 1), (2, 2)])
def test_late_updates_give_the_optimum_and_the_same_on_any_threads(as_if_large, copies, n_groups):
    rng = np.random.default_rng(0)
    gram, K = matrices(3600 // copies, rng)
    problem = random_problem(np.arange(len(K)).repeat(copies), rng, n_groups)
    alone = solve(gram, problem, Limits(0.01), POOL)
    assert_optimal(K, problem, alone.beta, alone.intercept, 0.01)
    with closing(ThreadPool(3)) as threads:
        shared = solve(gram, problem, Limits(0.01), threads)
    assert_array_equal(shared.beta, alone.beta)
    assert shared[1:] == alone[1:]


@pytest.mark.parametrize("n_groups", [1, 2])
def test_blocks_of_neighbours_give_the_optimum(as_if_large, monkeypatch, n_groups):
    monkeypatch.setattr(decomposition, "_LARGEST_BLOCK", 200)
    monkeypatch.setattr(decomposition, "_LOCAL_FROM", 300)
    rng = np.random.default_rng(0)
    gram, K = matrices(2500, rng, gamma=3.0)
    problem = random_problem(np.arange(2500), rng, n_groups)
    beta, intercept, *_ = solve(gram, problem, Limits(0.01), POOL)
    assert np.count_nonzero((problem.lower < beta) & (beta < problem.upper)) > 300
    assert_optimal(K, problem, beta, intercept, 0.01)


def test_a_round_that_old_gradients_chose_in_vain_does_not_end_the_solve(as_if_large, monkeypatch):
    run, rounds = decomposition.Decomposition._run, count()

    def every_other_in_vain(self, positions, state, round_, late):
        if late is not None and next(rounds) % 2:
            round_ = round_._replace(improve=lambda inner: None)
        return run(self, positions, state, round_, late)

    monkeypatch.setattr(decomposition.Decomposition, "_run", every_other_in_vain)
    rng = np.random.default_rng(0)
    problem = two_class(np.arange(2600), rng.choice([-1.0, 1.0], 2600))
    assert solve(matrices(2600, rng)[0], problem, Limits(0.01), POOL).violation <= 0.01
    assert next(rounds) > 2


@pytest.mark.parametrize("steps", [200, 1000, 3000])
def test_a_solve_that_is_cut_short_leaves_no_update_undone(as_if_large, steps):
    rng = np.random.default_rng(0)
    gram, K = matrices(3600, rng)
    problem = two_class(np.arange(3600), rng.choice([-1.0, 1.0], 3600))
    state, budget = initial_state(problem), Budget(steps, np.inf, np.inf)
    decomposition.Decomposition(gram, budget, POOL, 1e-3, False).optimise(problem.positions, state)
    assert budget.exhausted
    assert_allclose(state[GRADIENT], problem.linear - K @ state[BETA], atol=1e-3)
