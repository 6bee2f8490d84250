from tests.farm import DIRECT

SPEC = """\
Create `double.py` with a function `double(n)` that returns `n * 2`.

## Acceptance

```pycon
>>> from double import double
>>> double(21)
42
```
"""


def test_the_smallest_real_model_is_imported_and_takes_a_spec_to_a_verdict(private_devfarm, repo):
    devfarm = private_devfarm
    devfarm.env |= {
        "OLLAMA_HOST": "",
        "DEVFARM_EXECUTION_MODEL": "ollama:smollm2-135m-instruct",
        # Bounds the reply of a model that is small enough to ramble.
        "DEVFARM_CONTEXT_TOKENS": "1024",
    }
    repo.commit({"double.md": SPEC})
    pulled = devfarm("models", "pull", "hf:HuggingFaceTB/SmolLM2-135M-Instruct")
    assert "ollama:smollm2-135m-instruct is ready" in pulled.stdout, pulled.stderr

    run = devfarm("run", "double.md", *DIRECT, "--attempts", 2, "--json").json

    # What so small a model writes varies with the machine; that it is judged does not.
    assert run["outcome"] in ("passed", "failed"), run["reason"]
    assert repo.branches() == ([run["branch"]] if run["outcome"] == "passed" else [])
    assert min(run["input_tokens"], run["output_tokens"]) > 0
    assert run["cost_usd"] == 0
