"""Where each data set comes from, and fetching a file that is checked before it is kept."""

import hashlib
import http.client
import shutil
import ssl
import time
import urllib.request
from pathlib import Path

from tqdm import tqdm

from data.cli import InputError, is_disk_full
from data.files import atomic, sha256

WAITS = (0, 2, 10)  # seconds before each try

GITHUB = "https://raw.githubusercontent.com"
HANS = f"{GITHUB}/tommccoy1/hans/7299f6f657089ce06a0f98e7e81f8d0f5b7741ce"
COPA = f"{GITHUB}/asgordon/asgordon.github.io/14496936a3bed7b386aa8f517656d6f91e3fa77a/downloads"
SUBSETS = f"{GITHUB}/Balanced-COPA/Balanced-COPA.github.io/6e031959f0df0620059cb03d708bfbefd38ee0ba/downloads"
EDITS = f"{GITHUB}/nehasrikn/context-editing/d112ab54976988800a6b3d4f96719879eb0adb9f/data/annotated_data"
DEFEASIBLE = f"{GITHUB}/rudinger/defeasible-nli/c675ffc1b0eec5fa56287f08490da8ed43c1ecc5/data/defeasible-nli"
REVISED = f"{GITHUB}/acmi-lab/counterfactually-augmented-data/6f232a1d2a11462a30ce08fb4825b734ab30828e/NLI"

CHECKSUMS = {
    "https://nlp.stanford.edu/projects/snli/snli_1.0.zip": "afb3d70a5af5d8de0d9d81e2637e0fb8c22d1235c2749d83125ca43dab0dbd3e",
    "https://cims.nyu.edu/~sbowman/multinli/multinli_1.0.zip": "049f507b9e36b1fcb756cfd5aeb3b7a0cfcb84bf023793652987f7e7e0957822",
    f"{HANS}/heuristics_evaluation_set.txt": "c55b62feef9913070e88f38938dc2492018c945ac81f70139346472494124e79",
    f"{COPA}/COPA-resources.tgz": "5145348834d2081ad90da0397d1db3d70fa044e506bd8ce224194d24b04cdbbe",
    f"{SUBSETS}/easy_hard_subsets.json": "f9f1bb7bf0266ad9f2175d0f5b8da638af89475c693e54a78b7ca7f262a2d1bb",
    f"{EDITS}/edited_hyp_dnli.csv": "0ec9acbfc32d1a0dab1f5da689f4ef48cd9c0c0a0efbd2ecdf3d05187fb95c01",
    f"{EDITS}/edited_hyp_snli.csv": "3ad397f9554e1c67c138f570d46890466fb8e19cfcab73dab32c97204fa2fa8a",
    f"{EDITS}/validated_annotated_dnli_sample.csv": "9b600440e2d72cc48c69f174df49a252e3d40dc84b714523605110eed42d3aa9",
    f"{EDITS}/validated_annotated_snli_sample.csv": "20993c9678fec31404432cfa394f25befe5631cd2c9b460d592c74719fb8f4e9",
    f"{DEFEASIBLE}/defeasible-snli/train.jsonl": "79f90dd3aacec699eafadc0a80a0fbb14ea54d57",
    f"{DEFEASIBLE}/defeasible-snli/dev.jsonl": "009b2c91e3e3b48e90817be6702f514afd2cd473",
    f"{DEFEASIBLE}/defeasible-snli/test.jsonl": "5f9ee42500320d150a8a83934b5c988e47f645b2",
    f"{DEFEASIBLE}/defeasible-atomic/train.jsonl": "478683f3deccc3054ac4bac64b8078e03d6df59b",
    f"{DEFEASIBLE}/defeasible-atomic/dev.jsonl": "8181e49d0a2b61c026153a861d514388499b9cdb",
    f"{DEFEASIBLE}/defeasible-atomic/test.jsonl": "810dcd70d1dd91b2bc473730d3d14b17f3517dc2",
    f"{DEFEASIBLE}/defeasible-social/train.jsonl": "0cecb98535591ea8df741cd3bf047866214c5c5a",
    f"{DEFEASIBLE}/defeasible-social/dev.jsonl": "f188eac86796f315e9d96663a126eface2368e3a",
    f"{DEFEASIBLE}/defeasible-social/test.jsonl": "6f353b60d42ae9c265bef1fcfc7cb40d0d177d8b",
    f"{REVISED}/original/train.tsv": "016b1657b1c0eb89e163aa194e5e2da6ca890fd6e97ee42c33de914e7e0a7ce6",
    f"{REVISED}/original/dev.tsv": "27ef042f87b7181c79609b56734caed8fb9c09ba2627d0fe876f7248141fdff7",
    f"{REVISED}/original/test.tsv": "07154b31ea7cf1bb0ac33e37bec143b928edbf2c964a73988973e5c0fe039b07",
    f"{REVISED}/revised_premise/train.tsv": "8d5875ce955c7f0f6a6e631c19feb2ca2cfdeb73042c8f507debcf0eb4e5947d",
    f"{REVISED}/revised_premise/dev.tsv": "71574ca354961e571c6d7008cbe1eabcc1c1e955a926db6d11a1cb9657cf5033",
    f"{REVISED}/revised_premise/test.tsv": "808f4689dcfe71da62bc9395260fe45dd6f3771f0d867783dff913cb8d2fe7aa",
}
# A file's name is the last part of its address, or the last two where that alone would be ambiguous.
URLS = {"/".join(url.split("/")[-2 if url.startswith((DEFEASIBLE, REVISED)) else -1 :]): url for url in CHECKSUMS}


def is_intact(path: Path, checksum: str) -> bool:
    """A checksum is a sha256, or the shorter id of a git blob."""
    if len(checksum) == 64:
        return sha256(path) == checksum
    return hashlib.sha1(b"blob %d\0" % path.stat().st_size + path.read_bytes()).hexdigest() == checksum


def _fetch(url: str, checksum: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=60) as response, path.open("wb") as file:
        size = int(response.headers.get("Content-Length", 0)) or None
        with tqdm.wrapattr(file, "write", size, desc=path.name, disable=None) as counted:
            shutil.copyfileobj(response, counted)
    if not is_intact(path, checksum):
        raise OSError("it arrived incomplete or changed: wrong checksum")


def download(url: str, checksum: str, path: Path) -> None:
    if path.exists():
        if not is_intact(path, checksum):
            raise InputError(f"{path} does not match the checksum of {url}; remove it, or convert it with --from")
        return
    remedy = "try again later"
    with atomic(path) as temporary:
        for wait in WAITS:
            time.sleep(wait)
            try:
                return _fetch(url, checksum, temporary)
            except (OSError, http.client.HTTPException) as error:
                if is_disk_full(error):
                    raise
                is_final = getattr(error, "code", None) in (401, 403, 404, 410)
                cause = getattr(error, "reason", error)
            if is_final:
                remedy = "check whether the file has moved"
                break
            if isinstance(cause, ssl.SSLCertVerificationError):  # waiting won't help
                remedy = 'install certificates (on a Mac, run "Install Certificates.command" in /Applications/Python*)'
                break
        raise InputError(f"could not download {url} ({cause}); {remedy}, or fetch it yourself and save it as {path}")
