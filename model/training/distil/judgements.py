"""Keeps what the teacher said of each text, so that a student can be retrained without it."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from moodwire.ports import Progress

_SHARD = 4000


def remembered(
    folder: Path, texts: Sequence[str], judge: Callable[[Sequence[str]], Tensor], progress: Progress
) -> Tensor:
    """`judge`'s row for each text. It is asked only about texts that `folder` does not hold."""
    folder.mkdir(parents=True, exist_ok=True)
    shards = [safetensors.torch.load_file(path) for path in sorted(folder.glob("*.safetensors"))]
    known = {key for shard in shards for key in shard["keys"].tolist()}
    missing = [text for text in dict.fromkeys(texts) if _key(text) not in known]
    for start in progress(range(0, len(missing), _SHARD), "Asking the teacher"):
        part = missing[start : start + _SHARD]
        shards.append({"keys": torch.tensor([_key(text) for text in part]), "rows": judge(part)})
        partial = folder / f"{_key(part[0]):x}.partial"
        safetensors.torch.save_file(shards[-1], partial)
        partial.replace(partial.with_suffix(".safetensors"))
    places = {key: n for n, key in enumerate(torch.cat([s["keys"] for s in shards]).tolist())}
    return torch.cat([shard["rows"] for shard in shards])[[places[_key(text)] for text in texts]]


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())
