from devfarm.planning.packages import packages_of


def test_only_third_party_packages_are_listed_by_the_language_of_their_task():
    steps = [
        {"path": "auth/keys.py", "packages": ["pyjwt[crypto]>=2", "os.path", "None", "shop"]},
        {"path": "app.py", "packages": ["fastapi", "auth.keys", "pyjwt[crypto]>=2"]},
        {"path": "web/page.ts", "packages": ["@scope/widget", "node:fs", "path"]},
        {"path": "notes.md", "packages": ["markdown"]},
    ]

    packages = packages_of(steps, ["src/shop/__init__.py"])

    assert packages.python == ["pyjwt[crypto]>=2", "fastapi"]
    assert packages.node == ["@scope/widget"]
