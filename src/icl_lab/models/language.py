"""A pretrained language model as a predictor. It reads the prompt as text, and is not trained."""

import copy
import inspect
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from icl_lab.config.settings import digest
from icl_lab.core.prompts import Answers
from icl_lab.core.spaces import MAX_DIGITS
from icl_lab.errors import InputError
from icl_lab.models.hub import is_whole_text, loading

QUERIES_IN_PASS = 16
WHAT = "a causal language model"


def prompt_text(x: Sequence[Sequence[float]], y: Sequence[float]) -> str:
    """A line for each example, such as `0.53, -1.20 -> 1`."""
    return "".join(f"{query_text(point)} {int(label)}\n" for point, label in zip(x, y, strict=True))


def query_text(point: Sequence[float]) -> str:
    return ", ".join(f"{n:z.2f}" if isinstance(n, float) else str(n) for n in point) + " ->"


def stamp(name: str) -> str:
    """Changes whenever a model's folder is saved to. It is constant for a hub id."""
    files = {path.name: path.stat() for path in Path(name).glob("*") if path.is_file()}
    return digest(sorted([key, one.st_size, one.st_mtime_ns] for key, one in files.items()))


@lru_cache(maxsize=1)
def _tokenizer_and_limit(name: str, _stamp: str) -> tuple[Any, int]:
    with loading(name, WHAT) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.is_encoder_decoder:
            raise InputError("it is an encoder-decoder; fine-tune it with model.kind: hf")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    return tokenizer, getattr(config, "max_position_embeddings", tokenizer.model_max_length)


@lru_cache(maxsize=1)
def _model(name: str, _stamp: str, device: str) -> tuple[Any, str | None]:
    """With its `_cache_keyword`."""
    with loading(name, WHAT) as transformers:
        auto = transformers.AutoModelForCausalLM
        model = auto.from_pretrained(name, dtype=torch.float32, trust_remote_code=False).eval()
    keyword = _cache_keyword(model)
    return model.to(device), keyword


def _cache_keyword(model: Any) -> str | None:
    """The name of its key-value cache, which transformers has changed. None for a recurrent or
    hybrid model, whose state cannot be shared among prompts."""
    from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

    parameters = inspect.signature(model.forward).parameters
    keyword = next((name for name in ("cache", "past_key_values") if name in parameters), None)
    if keyword is None:
        return None
    cache = model(torch.zeros(1, 1, dtype=torch.long), use_cache=True).get(keyword)
    # Exact types: a hybrid layer is a subclass, which would leave its state unrepeated.
    kinds = {type(layer) for layer in getattr(cache, "layers", [None])}
    is_plain = type(cache).__name__ == "DynamicCache"
    return keyword if is_plain and kinds <= {DynamicLayer, DynamicSlidingWindowLayer} else None


class LanguageModel:
    """Points are classified by the odds of the next text being " 1" and " 0". Whole numbers are
    arithmetic, where it writes the rest of the line greedily."""

    def __init__(self, name: str, device: str = "cpu") -> None:
        self.name, self.source = name, (name, stamp(name), device)
        self.tokenizer, self.limit = _tokenizer_and_limit(*self.source[:2])

    def _tokens(self, text: str) -> list[int]:
        return self.tokenizer(text, verbose=False)["input_ids"]

    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        room = 2 if x.is_floating_point() else MAX_DIGITS + 3  # for the answer
        for points, labels, asked in zip(x.tolist(), y.tolist(), queries.tolist(), strict=True):
            context = prompt_text(points, labels)
            longest = max((len(self._tokens(context + query_text(q))) for q in asked), default=0)
            if longest + room > self.limit:
                raise InputError(
                    f"a prompt of {longest} tokens and its answer are too long: "
                    f"the limit for {self.name} is {self.limit}"
                )

    @torch.no_grad()
    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        self.check_prompt(x, y, queries)
        answer = self._log_odds if x.is_floating_point() else self._written
        found = torch.empty(queries.shape[:2], dtype=torch.float64)
        for row in range(len(x) if queries.shape[1] else 0):
            context = prompt_text(x[row].tolist(), y[row].tolist())
            found[row] = answer([context + query_text(query) for query in queries[row].tolist()])
        return Answers.from_logits(found) if x.is_floating_point() else Answers(found)

    def _log_odds(self, prompts: list[str]) -> Tensor:
        """What all the prompts start with is encoded once, if the model has a plain cache."""
        rows, choices = [], []
        for prompt in prompts:
            zero, one = (self._tokens(f"{prompt} {label}") for label in (0, 1))
            if zero[:-1] != one[:-1]:
                raise InputError(f"the tokenizer of {self.name} does not end 0 and 1 in one token")
            rows.append(zero[:-1])
            choices.append([zero[-1], one[-1]])
        model, keyword = _model(*self.source)
        if keyword:
            logits = _after_shared_start(model, keyword, rows)
        else:
            logits = [_next_logits(model, row) for row in rows]
        pairs = torch.stack(logits).cpu().gather(1, torch.tensor(choices))
        return pairs[:, 1] - pairs[:, 0]

    def _written(self, prompts: list[str]) -> Tensor:
        return torch.tensor([self._number_after(prompt) for prompt in prompts], dtype=torch.float64)

    def _number_after(self, prompt: str) -> float:
        """NaN unless the rest of the line is exactly a number."""
        model, keyword = _model(*self.source)
        tokens, cache, text = self._tokens(prompt), None, ""
        written: list[int] = []
        while len(written) < MAX_DIGITS + 3 and re.fullmatch(r" ?-?\d*", text):
            if keyword:
                unseen = torch.tensor([written[-1:] or tokens], device=model.device)
                output = model(unseen, use_cache=True, logits_to_keep=1, **{keyword: cache})
                logits, cache = output.logits[0, -1], output[keyword]
            else:
                logits = _next_logits(model, tokens + written)
            written.append(int(logits.argmax()))
            if not is_whole_text(self.tokenizer, written):
                return torch.nan
            text = self.tokenizer.decode(written).replace(self.tokenizer.eos_token or "\n", "\n")
        line, ended, _ = text.partition("\n")
        is_number = re.fullmatch(rf"0|-?[1-9][0-9]{{0,{MAX_DIGITS - 1}}}", line.strip())
        return int(line) if ended and is_number else torch.nan


def _next_logits(model: Any, tokens: list[int]) -> Tensor:
    row = torch.tensor([tokens], device=model.device)
    return model(row, use_cache=False, logits_to_keep=1).logits[0, -1].clone()


def _after_shared_start(model: Any, keyword: str, rows: list[list[int]]) -> list[Tensor]:
    """The logits of the token after each row."""
    shortest = min(map(len, rows))
    shared = next((i for i in range(shortest) if len({row[i] for row in rows}) > 1), shortest)
    shared, cache = min(shared, shortest - 1), None
    if shared:
        common = torch.tensor([rows[0][:shared]], device=model.device)
        cache = model(common, use_cache=True, logits_to_keep=1)[keyword]
    logits = []
    for start in range(0, len(rows), QUERIES_IN_PASS):
        rests = [torch.tensor(row[shared:]) for row in rows[start : start + QUERIES_IN_PASS]]
        if own := copy.deepcopy(cache):
            own.batch_repeat_interleave(len(rests))
        # On the right, where no real token looks.
        padded = torch.nn.utils.rnn.pad_sequence(rests, batch_first=True)
        outputs = model(padded.to(model.device), **{keyword: own}).logits
        logits += [one[len(rest) - 1].clone() for one, rest in zip(outputs, rests, strict=True)]
    return logits
