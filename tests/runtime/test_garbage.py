import gc

import pytest

from nearfit.runtime.garbage import paused_collection


@pytest.mark.parametrize("was_enabled", [True, False])
def test_the_collector_is_left_as_it_was_even_after_a_failure(was_enabled):
    if not was_enabled:
        gc.disable()
    try:
        with pytest.raises(ImportError), paused_collection():
            assert not gc.isenabled()
            raise ImportError
        assert gc.isenabled() == was_enabled
    finally:
        gc.enable()
