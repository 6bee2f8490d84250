"""The one change to the user's checkout: a merge, which is made whole or not at all."""

import os
from pathlib import PurePosixPath

from devfarm.core.errors import InputError
from devfarm.core.trees.git import GitError
from devfarm.gateway.repository import Repository


def merge_or_change_nothing(repository: Repository, branch: str, tip: str) -> None:
    if repository.commit("MERGE_HEAD"):
        raise InputError(f"{repository.root} is in the middle of a merge; finish that one first")
    if in_the_way := _untracked_in_the_way(repository, tip):
        raise InputError(
            f"merging {branch} would overwrite {', '.join(in_the_way)}, which git does not track, "
            "so nothing was changed; move that away first"
        )
    git = repository.git_with_identity()
    # With these set, a merge could put a file elsewhere than its patch says, or leave it out.
    own_options = f"branch.{repository.current_branch() or 'HEAD'}.mergeOptions="
    settings = ("-c", "merge.directoryRenames=false", "-c", own_options)
    options = ("--no-ff", "--no-edit", "--commit", "--no-squash", "--no-autostash")
    try:
        git.run(*settings, "merge", *options, "-m", f"Merge branch '{branch}'", tip)
    except GitError as error:
        if not repository.commit("MERGE_HEAD"):
            raise InputError(
                f"git would not merge {branch} ({error.cause.rstrip(':')}); "
                "commit or stash your changes"
            ) from error
        conflicts = ", ".join(git.line("diff", "--name-only", "--diff-filter=U").splitlines())
        git.run("merge", "--abort")
        raise InputError(
            f"{branch} does not merge cleanly ({conflicts or error.cause}), "
            "so nothing was changed; "
            f"run the spec again, or resolve it with `git merge --no-ff {branch}`"
        ) from error


def _untracked_in_the_way(repository: Repository, tip: str) -> list[str]:
    """Git itself takes an ignored file for one that can be made again, and overwrites it."""
    fork = repository.git.line("merge-base", "HEAD", tip)
    tracked, entries = set(repository.listed()), repository.trees.entries(tip)
    written = entries.keys() & repository.trees.changed_paths(fork, tip)
    found = set()
    for path in written - tracked:
        for each in (*map(str, reversed(PurePosixPath(path).parents[:-1])), path):
            on_disk = repository.root / each
            if on_disk.is_symlink() or not on_disk.is_dir():
                if os.path.lexists(on_disk) and each not in tracked:
                    found.add(each)
                break
        else:
            found.update(repository.listed("--others", "--", f":(literal){path}")[:1])
    return sorted(found)
