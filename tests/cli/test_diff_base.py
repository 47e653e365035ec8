import pytest
from cli_support import HELPER, MODELS, ORDERED, PER_ROW, Project, caller

COUNTED = MODELS.replace(
    "    name =", "    book_count = models.IntegerField(default=0)\n    name ="
)
HOOK = """
    def save(self, **options):
        if self._state.adding:
            Author.objects.filter(pk=self.author_id).update(book_count=models.F("book_count") + 1)
        super().save(**options)
"""
BULK = """\
from shop.models import Book


def load(author, titles):
    Book.objects.bulk_create([Book(author=author, title=title) for title in titles])
"""


def git(project, *arguments):
    who = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=0")
    done = project.run("git", *who, *arguments)
    assert done.status == 0, done.err
    return done.out


def commit(project):
    git(project, "add", "-A")
    git(project, "commit", "-qm", "change")


@pytest.fixture
def repo(shop):
    git(shop, "init", "-qb", "main")
    shop.write("old.py", PER_ROW)
    commit(shop)
    return shop


def new(project, *arguments):
    return project.found("--diff-base", "main", *arguments)


def test_only_new_findings_are_reported_and_nothing_is_touched(repo):
    assert new(repo) == []
    repo.write("old.py", "\n\n" + PER_ROW)
    repo.write("copy.py", PER_ROW)
    index = (repo.root / ".git" / "index").read_bytes()
    assert new(repo) == new(repo, "copy.py") == ["copy.py:6 PGL101"]
    assert (repo.root / ".git" / "index").read_bytes() == index
    assert git(repo, "status", "--short") == " M old.py\n?? copy.py\n"


def test_the_base_is_where_the_branches_parted(repo):
    git(repo, "branch", "topic")
    repo.write("old.py", "")
    repo.write("a.py", ORDERED)
    commit(repo)
    git(repo, "switch", "-q", "topic")
    repo.write("a.py", ORDERED)
    commit(repo)
    assert new(repo) == ["a.py:5 PGL111"]


def test_renames_and_edits_bring_nothing_new(repo):
    (repo.root / "old.py").unlink()
    repo.write("shop/reports.py", PER_ROW.replace("author", "writer"))
    assert new(repo) == []
    assert repo.found() == ["shop/reports.py:6 PGL101"]


def test_a_new_hook_makes_an_untouched_bulk_write_new(repo):
    repo.write("shop/models.py", COUNTED)
    repo.write("jobs.py", BULK)
    commit(repo)
    repo.write("shop/models.py", COUNTED + HOOK)
    assert new(repo, "--select", "PGL301") == ["jobs.py:5 PGL301"]


def test_a_new_caller_of_a_bad_helper_is_new(repo):
    repo.write("shop/paging.py", HELPER)
    repo.write("shop/books.py", caller("books"))
    commit(repo)
    repo.write("shop/books.py", caller("all_books"))
    assert new(repo) == []
    repo.write("shop/authors.py", caller("authors", "Author"))
    [row] = repo.json("--diff-base", "main")
    named = {place["filename"].rpartition("/")[2] for place in row["related"]}
    assert (row["code"], named & {"authors.py", "books.py"}) == ("PGL201", {"authors.py"})


def test_only_new_findings_are_fixed(repo):
    repo.write("a.py", ORDERED)
    commit(repo)
    repo.write("b.py", ORDERED.replace("total", "other"))
    assert repo.check("--diff-base", "main", "--fix").status == 0
    assert repo.read("a.py") == ORDERED
    assert "order_by" not in repo.read("b.py")


def test_a_project_below_the_repository_root(bare):
    git(bare, "init", "-qb", "main")
    for path, text in {"pyproject.toml": "", "shop/models.py": MODELS, "a.py": PER_ROW}.items():
        bare.write(f"back end/{path}", text)
    commit(bare)
    bare.write("back end/b.py", ORDERED)
    assert new(bare) == ["back end/b.py:5 PGL111"]


@pytest.mark.parametrize("revision", ["nowhere", "--output=x", ""])
def test_an_unknown_revision_is_exit_two(repo, revision):
    done = repo.check(f"--diff-base={revision}")
    assert done.status == 2
    assert f"has no revision `{revision}`; check its name" in done.err


def test_a_shallow_clone_is_exit_two_with_what_to_do(repo, tmp_path_factory):
    git(repo, "switch", "-qc", "topic")
    repo.write("a.py", ORDERED)
    commit(repo)
    clone = Project(tmp_path_factory.mktemp("clone").resolve())
    git(clone, "clone", "-q", "--depth=1", "--no-single-branch", repo.root.as_uri(), ".")
    for revision in ("origin/main", "HEAD~1"):
        done = clone.check("--diff-base", revision)
        assert done.status == 2
        assert "git fetch --unshallow" in done.err


def test_a_folder_outside_git_is_exit_two(shop):
    done = shop.check("--diff-base", "main")
    assert done.status == 2
    assert "not a git repository" in done.err
