"""A relative path means what it meant when the program gave it."""


def test_input_is_read_from_the_folder_in_which_it_was_named(sc, tmp_path, monkeypatch):
    rdds = []
    for name in ("first, [1]", "second"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        (tmp_path / name / "in.txt").write_text(name)
        rdds += [sc.textFile("in.txt"), sc.wholeTextFiles("*.txt").values()]
    assert [rdd.collect() for rdd in rdds] == [["first, [1]"]] * 2 + [["second"]] * 2
