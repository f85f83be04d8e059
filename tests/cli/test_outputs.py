import pytest

MINIMAL_RUN = "simulate --draws 2 --runs 1"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_default_names_take_the_first_suffix_free_for_both_files(
    run_command, write_book, directory
):
    write_book("book.txt", 1)
    (directory / "book-laws.png").write_text("mine")
    (directory / "book-report-2.html").symlink_to("gone")
    status, stdout, _ = run_command("analyze book.txt")
    assert status == 0 and "book-laws-3.png" in stdout
    assert (directory / "book-report-3.html").read_text("utf-8").startswith("<!DOCTYPE html>")
    assert (directory / "book-laws.png").read_text() == "mine" and not (directory / "gone").exists()


@pytest.mark.parametrize("option", ["--figure", "--report", "--save", "--tables", "--out"])
def test_existing_path_is_rejected_before_the_run(run_failing, directory, monkeypatch, option):
    monkeypatch.setattr("adjpossible.cli.simulate._build_model", pytest.fail)
    (directory / "taken.png").write_text("mine")
    assert "taken.png" in run_failing(f"simulate {option} taken.png")
    assert (directory / "taken.png").read_text() == "mine"


def test_overwrite_replaces_figure_and_saved_run(run_command, run_json, directory):
    (directory / "a.pdf").write_text("old")
    run_json("simulate --draws 5 --runs 1 --save run")
    assert run_command(f"{MINIMAL_RUN} --figure a.pdf --save run --overwrite").status == 0
    assert (directory / "a.pdf").read_bytes().startswith(b"%PDF")
    assert run_json("analyze run")["draws"] == 2


def test_overwrite_keeps_other_files_in_a_directory(run_failing, run_json, write_book, directory):
    write_book("papers/thesis.txt")
    before = read_files(directory)
    assert "saved run" in run_failing(f"{MINIMAL_RUN} --save papers --overwrite")
    assert "--overwrite" in run_failing(f"{MINIMAL_RUN} --tables papers")
    run_json("simulate --draws 200 --runs 1 --tables papers --overwrite")
    assert before.items() < read_files(directory).items()


def test_out_creates_its_directory(run_command, directory):
    assert run_command(f"{MINIMAL_RUN} --out results").status == 0
    assert list(read_files(directory)) == [directory / "results/simulation.png"]
