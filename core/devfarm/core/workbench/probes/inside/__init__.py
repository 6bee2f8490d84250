"""The only code of ours that enters the sandbox, where it is called `devfarm_probe`.

It shares a process with the code under test, so nothing that it reports is trusted: it is a
claim, to be compared with an answer that it never had. It runs on the project's Python, so it
imports only the standard library and pytest.
"""
