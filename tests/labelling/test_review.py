import pandas as pd
import pytest

from fewfit.common.messages import Notice
from fewfit.labelling import views
from fewfit.labelling.actions import ACTIONS
from fewfit.labelling.history import history
from fewfit.labelling.session import FILE_ANSWER, Tab

TAB = Tab("one")


def doubted(session):
    return [card["row"] for card in views.review(session)["cards"]]


def test_a_review_goes_on_through_the_copies_that_share_a_wrong_label(pets, session_for):
    labels = [*pets.truth[:30], None]
    labels[7] = "owl" if labels[7] != "owl" else "cat"
    frame = pd.read_csv(pets.path)[:31].assign(label=labels)
    pd.concat([frame] * 2).to_csv(pets.path, index=False)
    session = session_for(pets.path)
    for row in 7, 38:
        assert doubted(session) == [row]
        session.answer(TAB, row, pets.truth[7], replaces=FILE_ANSWER)
    assert doubted(session) == []


def test_wrong_amounts_are_doubted_until_they_are_corrected_or_passed(prices, session_for):
    right = prices.truth[5]
    prices.truth[5], prices.truth[9] = f"{10 * float(right):g}", f"{float(prices.truth[9]) + 15:g}"
    prices.label_first(40)
    session = session_for(prices.path)
    first, second, *_ = views.review(session)["cards"]
    assert (first["row"], first["past"]["label"], second["row"]) == (5, prices.truth[5], 9)
    low, high = map(float, first["guess"]["range"])
    assert low < float(right) < high
    session.answer(TAB, 5, right, replaces=FILE_ANSWER)
    ACTIONS["pass"](session, TAB, {"row": 9})
    session.close()
    session = session_for(prices.path)
    assert session.known.in_file[5] == right
    assert set(doubted(session)) <= {24}  # whose noise is over three deviations


@pytest.mark.parametrize(
    ("marker", "count", "words"),
    [
        ("NA", 100, "100 have 'NA'; if that means no label, empty"),
        ("TODO", 280, "280 have 'TODO'; if that means no label, empty"),
        ("fish", 100, "--target a new name"),
    ],
)
def test_a_labelled_table_opens_with_a_word_on_what_it_may_mean(
    pets, session_for, marker, count, words
):
    pets.truth[-count:] = [marker] * count
    pets.label_first(300)
    with pytest.warns(Notice, match=words):
        assert session_for(pets.path).view(TAB).queue == {}


def test_past_labels_are_found_by_a_cell_or_by_the_rows_number(pets, session_for):
    frame = pd.read_csv(pets.path).round().assign(owner=[f"Mx {name}" for name in "abc" * 100])
    frame.to_csv(pets.path, index=False)
    pets.label_first(4)
    session = session_for(pets.path)
    session.answer(TAB, 297, "cat")
    for search, rows in {"mx A": [297, 0, 3], "297": [297], "%": []}.items():
        assert [entry["row"] for entry in history(session, "all", 9, search)["answers"]] == rows
