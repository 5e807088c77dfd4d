import numpy as np
import pytest

from nearfit import LocalRegression, smooth

x = np.linspace(0, 1, 50)


def test_a_value_that_squeezes_the_rest_together_is_refused():
    with pytest.raises(ValueError, match="so much larger"):
        smooth(np.r_[x, 1e300], np.r_[x, 0], span=0.3).predict(x)


def test_a_query_too_far_to_measure_is_refused():
    with pytest.raises(ValueError, match="so much larger"):
        LocalRegression(span=0.3).fit(x[:, None], x).predict([[1e300]])
