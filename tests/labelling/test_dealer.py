from fewfit.label_files.store import Answer
from fewfit.labelling import dealer as dealing
from fewfit.labelling.dealer import HAND_SIZE, Dealer


def deal(dealer, tab, answers, claimed=()):
    dealer.hand(tab, claimed)
    return dict(dealer.deal(tab, answers))


def answer_all(dealer, tabs, limit=10_000):
    answers = {}
    while len(answers) < limit:
        tab = tabs[len(answers) % len(tabs)]
        if not (hand := deal(dealer, tab, answers)):
            break
        row, check = next(iter(hand.items()))
        answers[row] = Answer(len(answers) + 1, row, "x", check, tab)
    return answers


def test_every_free_row_is_dealt_and_a_fifth_are_spot_checks():
    dealer = Dealer(110, given=range(100, 110), seed=0)
    dealer.picks.extend(range(0, 110, 3))
    answers = answer_all(dealer, ["a", "b"])
    assert sorted(answers) == list(range(100))
    assert sum(answer.spot_check for answer in answers.values()) == 20


def test_spot_checks_owe_nothing_to_the_picks():
    def checks(picks):
        dealer = Dealer(1_000_000, (), seed=0)
        dealer.picks.extend(picks)
        return [row for row, answer in answer_all(dealer, ["a"], 50).items() if answer.spot_check]

    assert checks(range(100)) == checks(range(500, 600))


def test_two_tabs_hold_different_rows():
    dealer = Dealer(100, (), seed=0)
    dealer.picks.extend(range(20))
    first, second = deal(dealer, "a", {}), deal(dealer, "b", {})
    assert len(first | second) == 2 * HAND_SIZE
    assert deal(dealer, "a", {}) == first


def test_a_hand_is_dealt_even_when_the_learner_has_picked_nothing():
    assert len(deal(Dealer(100, (), seed=0), "a", {})) > 1


def test_a_tab_keeps_its_hand_through_a_restart():
    hand = deal(Dealer(100, (), seed=0), "a", {}, claimed=[(7, True), (8, False)])
    assert list(hand.items())[:2] == [(7, True), (8, False)]


def test_the_rows_of_an_idle_tab_are_dealt_again(monkeypatch):
    dealer = Dealer(100, (), seed=0)
    dealer.picks.extend(range(5))
    abandoned = deal(dealer, "a", {})
    monkeypatch.setattr(dealing, "_IDLE_SECONDS", 0)
    assert deal(dealer, "b", {}).keys() == abandoned.keys()


def test_the_last_rows_are_not_stuck_with_a_closed_tab():
    dealer = Dealer(9, (), seed=0)
    deal(dealer, "closed", {})
    assert len(answer_all(dealer, ["open"])) == 9
