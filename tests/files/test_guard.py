"""What may be replaced. `Guard` is tested alone here, and through the commands in test_commands."""

import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from inducement.files import ledger
from inducement.files.guard import Guard
from inducement.files.ledger import LEDGER
from inducement.spec.errors import InputError

AUDIT, FORCED = Guard("audit"), Guard("audit", force=True)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(guard, folder, *names, text="new"):
    with guard.writing_results(folder) as scratch_for:
        for name in names:
            scratch_for(name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in Path(folder).iterdir() if path.name != LEDGER}


def test_a_command_replaces_only_its_own_unchanged_file():
    AUDIT.write_text("a.csv", "first")
    AUDIT.write_text("a.csv", "second")
    with pytest.raises(InputError, match="was saved by `audit`"):
        Guard("next").write_text("a.csv", "other")
    before = Path("a.csv").stat()
    Path("a.csv").write_text("Second")  # An edit that keeps the size and the time.
    os.utime("a.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InputError, match=r"changed since.*--force"):
        AUDIT.write_text("a.csv", "third")
    Path("b.csv").write_text("mine")
    with pytest.raises(InputError, match="no record"):
        AUDIT.write_text("b.csv", "third")
    assert contents(".") == {"a.csv": "Second", "b.csv": "mine"}
    FORCED.write_text("b.csv", "third")
    AUDIT.write_text("b.csv", "fourth")
    assert Path("b.csv").read_text() == "fourth"


@posix_only
@pytest.mark.parametrize(
    "spelling", ["d/a.csv", "d/../d/a.csv", "d/no/../a.csv", "link.csv", "hard.csv", "door/a.csv"]
)
def test_an_input_is_kept_under_any_name(spelling):
    AUDIT.write_text("d/a.csv", "input")
    Path("link.csv").symlink_to("d/a.csv")
    Path("hard.csv").hardlink_to("d/a.csv")
    Path("door").symlink_to("d")
    with pytest.raises(InputError, match="would overwrite the log"):
        Guard("audit", {Path("d/a.csv").absolute(): "the log"}).write_text(spelling, "output")
    assert contents("d") == {"a.csv": "input"}


def test_a_new_run_leaves_nothing_of_the_last_but_what_is_the_users():
    save(AUDIT, "o", "report.html", "paths.csv", "extra.csv", "read.csv", text="old")
    AUDIT.write_text("o/log.csv", "log")
    Path("o/notes.txt").write_text("mine")
    Path("o/extra.csv").write_text("edited")
    save(Guard("audit", {Path("o/read.csv"): "the log"}), "o", "report.html")
    kept = {"log.csv": "log", "notes.txt": "mine", "extra.csv": "edited", "read.csv": "old"}
    assert contents("o") == {"report.html": "new", **kept}


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_results_are_known_wherever_their_folder_goes(carry):
    save(AUDIT, "o", "report.html", "paths.csv")
    carry("o", "elsewhere")
    with pytest.raises(InputError, match="holds the results of `audit`"):
        Guard("solve").check(folder="elsewhere")
    save(AUDIT, "elsewhere", "report.html", text="again")
    assert contents("elsewhere") == {"report.html": "again"}


def test_force_replaces_another_commands_results_whole():
    save(AUDIT, "o", "report.html", "curves.csv")
    save(Guard("solve", force=True), "o", "report.html", text="solved")
    Guard("solve").check(folder="o")
    assert contents("o") == {"report.html": "solved"}


def test_a_name_that_was_not_foreseen_is_still_checked():
    Path("odd.csv").write_text("mine")
    with pytest.raises(InputError, match=r"odd\.csv: this already exists"):
        save(AUDIT, ".", "report.html", "odd.csv")
    assert list(Path().iterdir()) == [Path("odd.csv")]


@pytest.mark.parametrize(
    ("file", "folder"), [("o/summary.csv", "o"), ("o/../o/paths.csv", "./o"), ("x.csv", "x.csv/o")]
)
def test_two_outputs_cannot_share_a_name_even_by_force(file, folder):
    with pytest.raises(InputError, match="need this name too"):
        FORCED.check(file, folder)
    FORCED.check("o/log.csv", "o")
    assert not any(Path().iterdir())


@posix_only
@pytest.mark.parametrize("path", ["file/a.csv", "loop", "x" * 300, "folder", "pipe", LEDGER])
def test_what_cannot_be_written_is_found_by_the_check(path):
    Path("file").touch()
    Path("loop").symlink_to("loop")
    Path("folder").mkdir()
    os.mkfifo("pipe")
    with pytest.raises(InputError, match=f"^{path}: "):
        FORCED.check(path)


@posix_only
def test_modes_and_links_are_kept():
    AUDIT.write_text("store/a.csv", "old")
    Path("store/a.csv").chmod(0o640)
    Path("a.csv").symlink_to("store/a.csv")
    with AUDIT.writing("a.csv") as scratch:
        scratch.write_text("new")
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o600
    assert Path("a.csv").is_symlink() and contents("store") == {"a.csv": "new"}
    assert stat.S_IMODE(Path("a.csv").stat().st_mode) == 0o640
    Path("a.csv").chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        AUDIT.check("a.csv")


def test_writers_can_share_a_folder():
    names = [f"{number}.csv" for number in range(24)]
    for text in ("first", "second"):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(AUDIT.write_text, names, [text] * 24))
    assert contents(".") == dict.fromkeys(names, "second")


def test_another_users_ledger_does_not_bar_a_shared_folder(monkeypatch):
    AUDIT.write_text("theirs.csv", "theirs")
    theirs = Path(LEDGER).read_bytes()
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != LEDGER)
    for text in ("first", "second"):
        AUDIT.write_text("mine.csv", text)
    AUDIT.check("theirs.csv")
    assert Path("mine.csv").read_text() == "second" and Path(LEDGER).read_bytes() == theirs


def test_a_damaged_ledger_loses_only_its_damaged_lines():
    AUDIT.write_text("a.csv", "a")
    with Path(LEDGER).open("ab") as file:
        file.write(b'\n[1]\n\xff\n{"name": "b.csv", "sha')
    AUDIT.write_text("c.csv", "c")
    assert [entry.name for entry in ledger.Ledger(Path()).entries] == ["a.csv", "c.csv"]


def test_the_ledger_does_not_grow_without_end(monkeypatch):
    monkeypatch.setattr(ledger, "_MOST_OUTDATED", 3)
    AUDIT.write_text("once.csv", "once")
    for number in range(20):
        AUDIT.write_text("a.csv", str(number))
    AUDIT.check("once.csv")
    assert len(ledger.Ledger(Path()).entries) <= 6
