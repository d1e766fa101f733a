"""SSH keys, against ssh-keygen."""

import random
import subprocess

import pytest

from support.sshd import make_key

KINDS = [["ed25519"], ["ecdsa"], ["ecdsa", "-b", "521", "-m", "PEM"],
         ["ecdsa", "-b", "384", "-m", "PKCS8"], ["rsa", "-b", "1024"],
         ["rsa", "-b", "1024", "-m", "PEM"]]


def keygen(*arguments):
    return subprocess.run(["ssh-keygen", *arguments], check=True, capture_output=True,
                          text=True).stdout


def test_a_generated_key_is_new_and_signs(remote, tmp_path):
    private = remote("generate")["key"]
    assert private != remote("generate")["key"]
    path = tmp_path / "key"
    path.touch(0o600)
    path.write_text(private)
    assert keygen("-y", "-f", path) == remote("public", key=private)["public"] + " gpufleet\n"
    keygen("-Y", "sign", "-n", "test", "-f", path, path)
    subprocess.run(["ssh-keygen", "-Y", "check-novalidate", "-n", "test", "-s", f"{path}.sig"],
                   input=private.encode(), check=True)


@pytest.mark.parametrize("kind", KINDS, ids=" ".join)
def test_public_key_and_fingerprint(remote, tmp_path, kind):
    key = make_key(tmp_path, *kind)
    for text in key.private, key.private.strip(), "\ufeff" + key.private.replace("\n", "\r\n"):
        assert remote("public", key=text) == {"public": key.public}
    assert remote("check", line=f"\ufeff {key.public} me@home\r\n") == {
        "clean": f"{key.public} me@home",
        "md5": keygen("-l", "-E", "md5", "-f", key.path).split()[1].removeprefix("MD5:")}


@pytest.mark.parametrize("form", ["RFC4716", "PEM", "PKCS8"])
def test_an_encrypted_key_says_so(remote, tmp_path, form):
    key = make_key(tmp_path, "ecdsa", "-m", form, "-a", "1", "-N", "passphrase")
    answer = remote("public", key=key.private)
    assert answer["kind"] == "invalid" and "is encrypted" in answer["error"]


def test_a_damaged_key_is_refused(remote, key):
    head, *body, tail = key.private.splitlines()
    body = "".join(body)
    cuts = random.Random(1).sample(range(len(body) - 4), 10)
    for text in ["", key.public, head, *(f"{head}\n{body[:cut]}\n{tail}" for cut in cuts)]:
        assert remote("public", key=text)["kind"] == "invalid"


def test_only_one_whole_public_key_passes(remote, key):
    for line in ["", "ssh-ed25519", key.public[:-4], key.public + "AAAA", key.private,
                 f"{key.public}\n{key.public}", f'command="id" {key.public}',
                 key.public.replace("ssh-ed25519", "ssh-rsa")]:
        answer = remote("check", line=line)
        assert answer["kind"] == "invalid"
        assert key.private.splitlines()[1] not in answer["error"]
