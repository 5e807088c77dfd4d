import numpy as np
import pyarrow as pa

from nearfit.tables import write


def test_batches_from_several_threads_keep_their_order_and_their_guards(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "_CELLS_PER_BATCH", 1)
    monkeypatch.setattr(write, "_BATCHES_IN_MEMORY", 3)
    n = 15_000
    typed = [f"-{i}.5" for i in range(n - 1)]
    table = pa.table({"row": np.arange(n), "typed": [*typed, "-1-cmd"]})
    write.write_table([table], tmp_path / "out.csv", n_jobs=2)
    expected = [f"{i},{cell}" for i, cell in enumerate([*typed, "'-1-cmd"])]
    assert (tmp_path / "out.csv").read_text().splitlines() == ["row,typed", *expected]
