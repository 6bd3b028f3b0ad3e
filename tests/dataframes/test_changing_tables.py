"""A file that changes after its DataFrame was made: lines may be added, and nothing else."""

import pytest

from vonk.errors import VonkError


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_a_file_that_is_replaced_by_one_of_its_size_is_an_error(spark, tmp_path, format):
    for start in (1, 2):
        spark.range(start, start + 5, 1, 1).write.format(format).save(str(tmp_path / str(start)))
    frame = spark.read.format(format).load(str(tmp_path / "1"))
    (old,), (new,) = tmp_path.glob("1/part-*"), tmp_path.glob("2/part-*")
    new.rename(old)
    with pytest.raises(VonkError, match="the file was replaced"):
        frame.collect()


def test_a_text_file_may_grow(spark, tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("1\n2\n")
    frame = spark.read.csv(str(path), "n int")
    with path.open("a") as log:
        log.write("3\n")
    assert [row.n for row in frame.collect()][:2] == [1, 2]
