"""No kept figure outlives the code or the settings that made it."""

from itertools import count

import pytest

from benchmarks import cache

SOURCE = '''"""A module."""
class A:
    """A class."""
    def f(self):
        """Doc."""
        return "one"
'''


@pytest.fixture
def code(tmp_path):
    (folder := tmp_path / "package").mkdir()
    (folder / "a.py").write_text(SOURCE)
    return folder


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("A module.", "Reworded,\nin two lines.", True),
        ('    """A class."""\n', "", True),
        ('"""Doc."""', "# a comment", True),
        ('"one"', "(\n'one')", True),
        ('"one"', '"two"', False),
        ("def f", "def g", False),
    ],
)
def test_only_a_change_of_the_syntax_tree_changes_the_fingerprint(code, old, new, same):
    before = cache.fingerprint([code])
    (code / "a.py").write_text(SOURCE.replace(old, new))
    assert (cache.fingerprint([code]) == before) == same


def test_a_fingerprint_sees_a_files_name_but_not_where_the_checkout_lies(code, tmp_path):
    before = cache.fingerprint([code])
    (tmp_path / "other").mkdir()
    moved = code.rename(tmp_path / "other" / code.name)
    assert cache.fingerprint([moved]) == before
    (moved / "a.py").rename(moved / "b.py")
    assert cache.fingerprint([moved]) != before


def test_a_run_is_kept_until_its_settings_or_its_code_change(code, tmp_path):
    calls = count()

    def run(settings):
        cache._first_fingerprint.cache_clear()  # as in a new process
        found = cache.kept(tmp_path, "run", lambda: {"call": next(calls)}, code=[code], settings=settings)
        return found["call"]

    assert [run({"rate": 1}), run({"rate": 2}), run({"rate": 1})] == [0, 1, 0]
    (code / "a.py").write_text("changed = True")
    assert run({"rate": 1}) == 2


def test_a_run_during_which_the_code_changed_is_not_kept(code, tmp_path):
    with pytest.raises(SystemExit, match="code changed"):
        cache.kept(tmp_path, "run", lambda: {"size": (code / "a.py").write_text("x = 1")}, code=[code])
    assert not list(tmp_path.glob("*.json"))
