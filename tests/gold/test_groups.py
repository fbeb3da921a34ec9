import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_assets import InputError
from bias_assets.gold.groups import assign_groups, round_thirds


def groups_of(values, **bands):
    items = pd.DataFrame({"item": map(str, range(len(values))), "age": values})
    return assign_groups(items, groups=["Age"], bands=bands)


def test_bands_include_their_lower_edge():
    labels = groups_of([11, 12, 17, 18], age=[18, 12]).rows["subgroup"]
    assert list(labels) == ["under 12", "12 to under 18", "12 to under 18", "18 and over"]


def test_thirds_are_round():
    assert round_thirds(pd.Series(np.linspace(1.3, 60.7, 500))) == [20, 40]


@given(st.lists(st.integers(-1000, 1000), min_size=6, max_size=60, unique=True), st.integers(1, 200))
def test_thirds_always_split_the_items(values, ties):
    assert groups_of([value / 8 for value in values + values[:1] * ties]).rows["subgroup"].nunique() >= 2


def test_words_in_a_numeric_column_are_counted_as_missing():
    result = groups_of([*map(str, range(10, 40)), "unknown", None])
    assert result.rows["subgroup"].nunique() == 3
    assert [(row.item, row.reason) for row in result.excluded] == [("30", "no Age is given"), ("31", "no Age is given")]


def test_a_few_numeric_codes_are_levels():
    assert set(groups_of([1.0, 2.0, 3.0, 1.0]).rows["subgroup"]) == {"1", "2", "3"}


def test_one_group_is_refused():
    with pytest.raises(InputError, match="fewer than two groups of 'Age'"):
        groups_of([5, 6, 7], age=[20])
