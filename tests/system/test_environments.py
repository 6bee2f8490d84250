from tests.calculator import RIGHT, SPEC, WRONG, reply
from tests.farm import DIRECT, ROOT
from tests.packages import make_venv, wheel

WORD_COUNT = """\
if (process.argv.length > 2) process.exit(2);
const text = require("node:fs").readFileSync(0, "utf8");
console.log(text.split(/\\s+/).filter(Boolean).length);
"""
LINTER = """\
def main():
    return "a note is left" if "TODO" in open("calculator.py").read() else 0
"""


def test_a_node_program_is_held_to_its_sealed_commands(devfarm, repo):
    repo.commit({"wordcount.md": (ROOT / "examples/wordcount-node.md").read_text()})
    counts_blanks = WORD_COUNT.replace(".filter(Boolean)", "")
    devfarm.model.script("coder", reply(counts_blanks, "wc.js"), reply(WORD_COUNT, "wc.js"))

    run = devfarm("run", "wordcount.md", *DIRECT, "--json").json

    assert (run["outcome"], run["attempts"], run["evidence"]) == ("passed", 2, "sealed")
    assert repo.git("show", f"{run['branch']}:wc.js") == WORD_COUNT


def test_the_checks_and_the_linter_use_the_repositorys_environment(devfarm, repo, tmp_path):
    project = {"requirements.txt": "linter", "devfarm.toml": 'lint_command = "lint"'}
    repo.commit({"calculator.md": SPEC} | project)
    linter = wheel(tmp_path, "linter", {"linter.py": LINTER}, scripts=["lint = linter:main"])
    make_venv(repo.path / ".venv", linter)
    code = f"import linter\n\n\n{RIGHT}"
    devfarm.model.script("coder", reply(f"{code}TODO = 1\n"), reply(code))

    done = devfarm("run", "calculator.md", *DIRECT, "--json")

    assert (done.json["outcome"], done.json["attempts"]) == ("passed", 1)
    assert "a note is left" in devfarm.model.requests("coder")[1].text
    assert ".venv" in done.stderr


def test_a_linter_that_is_absent_is_warned_of_once_and_costs_no_draft(devfarm, repo):
    repo.commit({"calculator.md": SPEC, "devfarm.toml": 'lint_command = "absent-linter ."'})
    devfarm.model.script("coder", reply(WRONG), reply(RIGHT))

    run = devfarm("run", "calculator.md", *DIRECT, "--json").json

    assert (run["outcome"], len(devfarm.model.requests("coder"))) == ("passed", 2)
    (warning,) = [each for each in run["warnings"] if "lint_command could not run" in each]
    assert "absent-linter" in warning


def test_a_manifest_whose_packages_are_nowhere_is_warned_of(devfarm, repo):
    repo.commit({"calculator.md": SPEC, "requirements.txt": "requests"})
    devfarm.model.script("coder", reply(RIGHT))

    done = devfarm("run", "calculator.md", *DIRECT)

    assert done.status == 0
    assert "without the packages of requirements.txt" in " ".join(done.stderr.split())
