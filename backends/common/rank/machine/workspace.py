"""The working directory: the repository, then the files."""

import os
import re
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import List, Optional

import files
from rank_spec import Failure, Spec, call, with_retries, write_private
from volumes import check_volumes, is_on_volume

CREDENTIAL_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$LOGIN" "$PASSWORD"; }; f'
# Says that the folder was checked out before, and may since have been worked in.
COMMIT_SETTING = "gpufleet.commit"
MADE_FOLDER = "made-folder"  # in the slot: identifies a working directory that goes with the Run


def identity(path: str) -> str:
    found = os.lstat(path)
    return f"{found.st_dev} {found.st_ino}"


def remove_made_folder(spec: Spec) -> None:
    """The path may lead elsewhere by now, or outside the Run's private /tmp."""
    with suppress(OSError):
        if (spec.slot / MADE_FOLDER).read_text() == identity(str(spec.working_dir)):
            subprocess.call(["rm", "-rf", "--one-file-system", "--", str(spec.working_dir)])


class Workspace:
    def __init__(self, spec: Spec):
        self._spec = spec
        has_content = bool(spec.repo or spec.files)
        # Where the command starts; None for the image's own choice.
        self.inside: Optional[str] = spec.working_dir
        if not self.inside and spec.own_image and not has_content:
            self.inside = spec.own_image["workingDir"]
        if not self.inside and (has_content or not spec.image):
            self.inside = f"{spec.inside}/work"
        # The same on the machine. It differs only if the container needs a copy of it.
        self.folder = spec.shared / "work"
        self.needs_copy = False
        if spec.working_dir and (not spec.image or is_on_volume(spec, spec.working_dir)):
            self.folder = Path(os.fsdecode(spec.working_dir.encode()))
        elif spec.working_dir:
            self.needs_copy = has_content

    def prepare(self) -> Optional[str]:
        """Returns the commit."""
        spec = self._spec
        check_volumes(spec)
        self._make_folder()
        commit = None
        if spec.repo:
            spec.need("git")
            commit = self.check_out(spec.repo.get("commit") or spec.repo.get("ref") or "HEAD")
        else:
            self._write_files()
        return commit

    def _make_folder(self) -> None:
        """What was there before, or is on another disk or on the user's own host, is the user's."""
        spec, is_new = self._spec, not self.folder.exists()
        self.folder.mkdir(parents=True, exist_ok=True)
        if (is_new and spec.working_dir and not spec.image and not spec.is_local
                and not is_on_volume(spec, spec.working_dir)
                and self.folder.stat().st_dev == spec.slot.stat().st_dev):
            (spec.slot / MADE_FOLDER).write_text(identity(spec.working_dir))

    def check_out(self, ref: str) -> str:
        """Git refuses rather than overwrite what somebody has changed on a volume."""
        assert self._spec.repo
        if not (self.folder / ".git").exists():
            self._git("init", "-q")
            self._git("remote", "add", "--", "origin", self._spec.repo["url"])
        commit = self._git("config", "--default=", COMMIT_SETTING)
        if commit != ref:
            commit = with_retries(lambda: self._fetch(ref))
            self._git("checkout", "-q", "--detach", commit)
            if not self._spec.command:
                self._join_branch()
            if (self.folder / ".gitmodules").exists():
                with_retries(lambda: self._git("submodule", "update", "--init", "--recursive"))
            self._git("config", COMMIT_SETTING, commit)
        self._write_files()
        return commit

    def _join_branch(self) -> None:
        """So that `git pull` and `git push` work. A branch that exists is the user's."""
        assert self._spec.repo
        url, ref = self._spec.repo["url"], self._spec.repo.get("ref") or "HEAD"
        listed = with_retries(lambda: self._git("ls-remote", "--symref", "--", url, ref))
        found = re.search(r"^ref: refs/heads/(\S+)\tHEAD$" if ref == "HEAD"
                          else rf"\trefs/heads/({re.escape(ref)})$", listed, re.MULTILINE)
        if found and not self._git("branch", "--list", "--", found.group(1)):
            upstream = f"refs/remotes/origin/{found.group(1)}"
            self._git("update-ref", upstream, "HEAD")
            # The clone may be the user's own, with no remote of that name.
            with suppress(Failure):
                self._git("checkout", "-q", "-b", found.group(1), "--track", upstream)

    def _fetch(self, ref: str) -> str:
        assert self._spec.repo
        url = self._spec.repo["url"]
        # People want the history on a dev box.
        depth = ["--depth=1"] if self._spec.command else []
        try:
            self._git("fetch", "-q", *depth, "--", url, ref)
            return self._git("rev-parse", "FETCH_HEAD^{commit}")
        except Failure as failure:
            if "shallow" in failure.message:
                self._git("fetch", "-q", "--", url, ref)
                return self._git("rev-parse", "FETCH_HEAD^{commit}")
            if not re.fullmatch("[0-9a-f]{4,64}", ref):
                raise
        # No server resolves a short commit, and some give out only branches and tags.
        self._git("fetch", "-q", "--tags", "--", url, "+refs/heads/*:refs/remotes/origin/*")
        return self._git("rev-parse", "--verify", f"{ref}^{{commit}}")

    def _ssh_command(self) -> str:
        repo, slot = self._spec.repo or {}, self._spec.slot
        words = ["ssh", "-oBatchMode=yes", "-oUserKnownHostsFile=" + str(slot / "git_hosts"),
                 "-oStrictHostKeyChecking=" + ("yes" if "knownHosts" in repo else "accept-new")]
        if "knownHosts" in repo:
            write_private(slot / "git_hosts", repo["knownHosts"] + "\n")
        if "sshKey" in repo:
            write_private(slot / "git_key", repo["sshKey"].replace("\r", "") + "\n")
            words += ["-oIdentitiesOnly=yes", "-i", str(slot / "git_key")]
        return " ".join(map(shlex.quote, words))

    def _git(self, *arguments: str) -> str:
        """The login goes only to the repository's own server, and into no file of the clone."""
        repo = self._spec.repo or {}
        settings: List[str] = ["-c", "safe.directory=*"]
        server = re.match("https?://[^/]+", repo["url"])
        if server and "password" in repo:
            settings += ["-c", f"credential.{server.group()}.helper={CREDENTIAL_HELPER}"]
        env = {**os.environ, "HOME": os.environ.get("HOME", str(self._spec.slot)),
               "GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "300",
               "GIT_TERMINAL_PROMPT": "0", "GIT_SSH_COMMAND": self._ssh_command(),
               "LOGIN": repo.get("username", "git"), "PASSWORD": repo.get("password", "")}
        return call("CloneFailed", f"cannot clone {repo['url']}",
                    ["git", "-C", str(self.folder), *settings, *arguments], env).strip()

    def _write_files(self) -> None:
        files.write(self._spec, self.folder, is_lasting=self.folder != self._spec.shared / "work")
