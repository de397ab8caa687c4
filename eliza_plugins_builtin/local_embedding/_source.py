"""Which model the settings name, and where its files are."""

import os
import re
from pathlib import Path

from attrs import frozen

from eliza_core import ModelError, Runtime, Setting

DEFAULT_REPO = "Xenova/all-MiniLM-L6-v2"
TOKENIZER = "tokenizer.json"
_WEIGHTS = "onnx/model.onnx"

MODEL = Setting(
    "LOCAL_EMBEDDING_MODEL",
    description="A folder, a hub model as owner/name, or an .onnx file of the hub model.",
)
REPO = Setting("LOCAL_EMBEDDING_MODEL_REPO", default=DEFAULT_REPO, description="The hub model.")
HUB = Setting("HF_ENDPOINT", default="https://huggingface.co", description="The model hub.")
OFFLINE = Setting("HF_HUB_OFFLINE", default=False, description="Download nothing.")
SETTINGS = (MODEL, REPO, HUB, OFFLINE)

_PART = r"\w[\w.-]*"
_REPO_NAME = re.compile(rf"{_PART}/{_PART}", re.ASCII)
_FILE_NAME = re.compile(rf"({_PART}/)*{_PART}\.onnx", re.ASCII)


@frozen(kw_only=True)
class Source:
    """A model's files: `weights` and the tokenizer, in `folder`, which `repo` can fill."""

    name: str
    folder: Path
    weights: str
    repo: str | None = None

    def missing(self) -> list[str]:
        return [name for name in (TOKENIZER, self.weights) if not (self.folder / name).is_file()]


class NoDownloadError(ModelError):
    """The model is not here, and the operator has ruled a download out. That is no fault."""


def find_source(runtime: Runtime) -> Source:
    """Read the settings. Raises `ModelError` if they name nothing that could be used."""
    model, repo = runtime.get_setting(MODEL), runtime.get_setting(REPO)
    path = runtime.get_setting(Setting(MODEL.key, type=Path))
    if path and os.path.isdir(path):
        return _in_folder(path)
    if gguf := next((name for name in (model, repo) if name and "gguf" in name.lower()), None):
        runtime.set_warning(
            "gguf",
            f"{gguf} is a GGUF model, and only ONNX models run here, so {DEFAULT_REPO} is used. "
            "Remove embedding.model and embedding.modelRepo, or name an ONNX model.",
        )
        return _on_hub(runtime, DEFAULT_REPO, _WEIGHTS)
    if model and _FILE_NAME.fullmatch(model):
        return _on_hub(runtime, repo, model)
    return _on_hub(runtime, model or repo, _WEIGHTS)


def _in_folder(folder: Path) -> Source:
    weights = "model.onnx" if os.path.isfile(folder / "model.onnx") else _WEIGHTS
    source = Source(name=folder.name, folder=folder, weights=weights)
    if missing := source.missing():
        raise ModelError(
            f"the embedding model in {folder} lacks {' and '.join(missing)}",
            remedy=f"Point {MODEL.key} at the folder of an ONNX sentence model.",
        )
    return source


def _on_hub(runtime: Runtime, repo: str, weights: str) -> Source:
    if not _REPO_NAME.fullmatch(repo):
        raise ModelError(
            f"the embedding model {repo} is neither a folder nor a hub model's name",
            remedy=f"Set {MODEL.key} to a folder, or to a name such as {DEFAULT_REPO}.",
        )
    if runtime.state_dir is None:
        raise NoDownloadError(
            f"there is no state folder to keep {repo} in",
            remedy=f"Give the runtime a state_dir, or set {MODEL.key} to a folder.",
        )
    folder = runtime.state_dir / "models" / repo
    source = Source(name=folder.name, folder=folder, weights=weights, repo=repo)
    offline = runtime.get_setting(OFFLINE)
    if offline and source.missing():
        raise NoDownloadError(
            f"{repo} has not been downloaded, and {OFFLINE.key} is set",
            remedy=f"Unset it, or set {MODEL.key} to a folder.",
        )
    return source
