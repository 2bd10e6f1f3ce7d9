"""A pretrained language model as a predictor. It reads the prompt as text, and is not trained."""

import copy
import inspect
import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.spaces import MAX_DIGITS
from icl_lab.errors import InputError
from icl_lab.models.hub import (
    check_folder,
    folder_stamp,
    is_whole_text,
    load_whole_model,
    loading,
    position_limit,
)
from icl_lab.models.wording import TextPredictor, Wording

ROWS_IN_PASS = 16
MAX_LABELS = 1024  # each is tokenized after each prompt
ROOM_FOR_NUMBER = MAX_DIGITS + 3  # tokens
MAX_WRITTEN = 1024  # tokens, after which a model that goes on and on has given no answer
WHAT = "a causal language model"

TokenIds = tuple[int, ...]


@lru_cache(maxsize=1)
def _tokenizer_and_limit(name: str, _stamp: str) -> tuple[Any, int]:
    with loading(name, WHAT) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.is_encoder_decoder:
            raise InputError(f"{name} is an encoder-decoder; fine-tune it with model.kind: hf")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    return tokenizer, position_limit(config) or tokenizer.model_max_length


@lru_cache(maxsize=1)
def _model(name: str, _stamp: str, device: str) -> tuple[Any, str | None]:
    """Load the model, and return it with its `_cache_keyword`."""
    model = _load(name)
    keyword = _cache_keyword(model)
    return model.to(device), keyword


@torch.no_grad()
def _load(name: str) -> Any:
    with loading(name, WHAT) as transformers:
        model = load_whole_model(transformers.AutoModelForCausalLM, name).eval()
    # Transformers loads an encoder such as BERT too, whose head does not predict a next token.
    rows = torch.tensor([[4, 5], [4, 6]]) % model.get_input_embeddings().weight.shape[0]
    first, second = model(rows, use_cache=False).logits[:, 0]
    if not first.allclose(second, rtol=1e-3, atol=1e-3, equal_nan=True):
        raise InputError(f"{name} is not {WHAT}: its tokens see those that come after them")
    return model


def _start_tokens(tokenizer: Any) -> TokenIds:
    """Return the special tokens that the tokenizer puts before a text. Any that it puts after one
    would tell the model that the prompt is over, and are never used."""
    marked, bare = (tokenizer("0", add_special_tokens=add)["input_ids"] for add in (True, False))
    return tuple(marked[: marked.index(bare[0])]) if bare else ()


def _end_tokens(model: Any, tokenizer: Any) -> set[int]:
    """Return every token that ends the model's text. A chat model often has several."""
    owners = tokenizer, model.config.get_text_config(), model.generation_config
    named = (getattr(owner, "eos_token_id", None) for owner in owners)
    return {token for some in named for token in ([some] if isinstance(some, int) else some or ())}


def _numerals(text: str) -> list[str]:
    return re.findall(r"[-.0-9]", text)


def _cache_keyword(model: Any) -> str | None:
    """Return the keyword of the model's key-value cache, which transformers has renamed. Return
    None for a recurrent or hybrid model, whose state cannot be shared among prompts."""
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


class LanguageModel(TextPredictor):
    """A causal language model of Hugging Face's, run on this machine. It chooses a class or a token
    by the probability that its text comes next, and writes a number greedily."""

    def __init__(self, name: str, wording: Wording, device: str = "cpu") -> None:
        if len(wording.labels) > MAX_LABELS:
            raise InputError(f"hf:{name} chooses among at most {MAX_LABELS:,} classes or tokens")
        self.name, self.wording, self.source = name, wording, (name, folder_stamp(name), device)
        self.tokenizer, self.limit = _tokenizer_and_limit(*self.source[:2])
        self._start = _start_tokens(self.tokenizer)

    def _tokens(self, text: str) -> TokenIds:
        tokens = self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        return self._start + tuple(tokens)

    def check(self) -> None:
        check_folder(self.name, _load)

    def check_prompt(self, *inputs: Tensor) -> None:
        wording = self.wording
        wording.check(*inputs)
        room = max(
            (len((wording.gap + text).encode()) for text in wording.labels), default=ROOM_FOR_NUMBER
        )
        for prompt in (text for some in map(wording.prompts, *inputs) for text in some):
            tokens = self._tokens(prompt)
            self._check_length(len(tokens), room)
            self._check_nothing_is_lost(prompt, tokens[len(self._start) :])

    def _check_length(self, prompt_tokens: int, answer_tokens: int) -> None:
        if prompt_tokens + answer_tokens > self.limit:
            raise InputError(
                f"a prompt of {prompt_tokens} tokens and its answer are too long: "
                f"the limit for {self.name} is {self.limit}"
            )

    def _check_nothing_is_lost(self, prompt: str, tokens: TokenIds) -> None:
        """Refuse a tokenizer that replaces or drops characters which it does not know."""
        has_unknown = self.tokenizer.unk_token_id in tokens and (
            self.tokenizer.unk_token not in prompt
        )
        if has_unknown or _numerals(self.tokenizer.decode(tokens)) != _numerals(prompt):
            raise InputError(
                f"the tokenizer of {self.name} cannot write every character of a prompt that "
                f"ends in {prompt[-40:]!r}. Choose another wording, or another model"
            )

    @torch.no_grad()
    def predict(self, *inputs: Tensor) -> Answers:
        self.check_prompt(*inputs)
        labels, queries = self.wording.labels, inputs[-1]
        outputs = torch.empty(*queries.shape[:2], len(labels) or 1, dtype=torch.float64)
        for row in range(len(queries) if queries.shape[1] else 0):
            prompts = self.wording.prompts(*(part[row] for part in inputs))
            if labels:
                outputs[row] = self._log_probabilities(prompts)
            else:
                outputs[row, :, 0] = outputs.new_tensor(list(map(self._number_after, prompts)))
        if not labels:
            return Answers(outputs[..., 0])
        return Answers.from_logits(self.wording.logits(outputs))

    def _log_probabilities(self, prompts: list[str]) -> Tensor:
        """Return the log probability that each label's text comes next, and is not the start of a
        longer label, as 1 is of 12. [prompts, labels]"""
        choices = [self._choices(prompt) for prompt in prompts]
        # Each row after which a label goes on, with the tokens by which one does.
        onward: dict[TokenIds, set[int]] = {}
        for start, rests in choices:
            for rest in rests:
                for place, token in enumerate(rest):
                    onward.setdefault(start + rest[:place], set()).add(token)
        steps: dict[TokenIds, dict[int, float]] = {}
        for row, logits in zip(onward, self._logits_after(list(onward)), strict=True):
            tokens = list(onward[row])
            logs = logits.cpu().double().log_softmax(-1)[tokens]
            steps[row] = dict(zip(tokens, logs.tolist(), strict=True))

        log_probabilities = torch.empty(len(prompts), len(self.wording.labels), dtype=torch.float64)
        for query, (start, rests) in enumerate(choices):
            for label, rest in enumerate(rests):
                written = sum(steps[start + rest[:at]][token] for at, token in enumerate(rest))
                longer = {other[len(rest)] for other in rests if _goes_on(other, rest)}
                lost = sum(math.exp(steps[start + rest][token]) for token in longer)
                log_probabilities[query, label] = written + math.log1p(-min(lost, 1 - 1e-12))
        return log_probabilities

    def _choices(self, prompt: str) -> tuple[TokenIds, list[TokenIds]]:
        """Return the tokens that all continuations of `prompt` by a label share, and each label's
        remaining tokens. Each continuation is tokenized whole, since a label's first token may take
        in the prompt's end."""
        rows = [self._tokens(prompt + self.wording.gap + label) for label in self.wording.labels]
        shared = _shared_length(rows)
        special = set(self.tokenizer.all_special_ids)  # such as that of an unknown word
        if not shared or len(set(rows)) < len(rows) or any(row[-1] in special for row in rows):
            raise InputError(f"the tokenizer of {self.name} does not end each label in its own way")
        return rows[0][:shared], [row[shared:] for row in rows]

    def _logits_after(self, rows: list[TokenIds]) -> Iterator[Tensor]:
        model, keyword = _model(*self.source)
        if keyword:
            return _after_shared_start(model, keyword, rows)
        return (_next_logits(model, row) for row in rows)

    def _number_after(self, prompt: str) -> float:
        """Decode greedily after `prompt`, and return the number written, or NaN."""
        model, keyword = _model(*self.source)
        tokens, cache, text = list(self._tokens(prompt)), None, ""
        written: list[int] = []
        end_tokens = _end_tokens(model, self.tokenizer)
        while self.wording.is_unfinished(text):
            if len(written) == MAX_WRITTEN:
                return torch.nan
            self._check_length(len(tokens), len(written))
            if keyword:
                unseen = torch.tensor([written[-1:] or tokens], device=model.device)
                output = model(unseen, use_cache=True, logits_to_keep=1, **{keyword: cache})
                logits, cache = output.logits[0, -1], output[keyword]
            else:
                logits = _next_logits(model, tokens + written)
            if (token := int(logits.argmax())) in end_tokens:
                return self.wording.read(text + "\n")
            written.append(token)
            if not is_whole_text(self.tokenizer, written):
                return torch.nan
            text = self.tokenizer.decode(written)
        return self.wording.read(text)


def _goes_on(row: TokenIds, start: TokenIds) -> bool:
    """Return whether `row` extends `start` by at least one token."""
    return len(row) > len(start) and row[: len(start)] == start


def _shared_length(rows: Sequence[TokenIds]) -> int:
    """Return the length of the rows' common prefix, less one token if that is a whole row."""
    first, last, most = min(rows), max(rows), min(map(len, rows)) - 1
    return next((place for place in range(most) if first[place] != last[place]), most)


def _next_logits(model: Any, tokens: Sequence[int]) -> Tensor:
    row = torch.tensor([tokens], device=model.device)
    return model(row, use_cache=False, logits_to_keep=1).logits[0, -1].clone()


def _after_shared_start(model: Any, keyword: str, rows: list[TokenIds]) -> Iterator[Tensor]:
    """Yield the logits of the token after each row. The prefix that the remaining rows share is
    encoded once, and a row that is a prefix of another is read from that one's pass."""
    cache, cached = None, 0
    for start in range(0, len(rows), ROWS_IN_PASS):
        if (shared := _shared_length(rows[start:])) > cached:
            common = torch.tensor([rows[start][cached:shared]], device=model.device)
            cache = model(common, use_cache=True, logits_to_keep=1, **{keyword: cache})[keyword]
            cached = shared
        rests = [row[cached:] for row in rows[start : start + ROWS_IN_PASS]]
        passed = [rest for rest in rests if not any(_goes_on(other, rest) for other in rests)]
        if own := copy.deepcopy(cache):
            own.batch_repeat_interleave(len(passed))
        # On the right, where no real token looks.
        padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, passed)), batch_first=True)
        outputs = model(padded.to(model.device), **{keyword: own}).logits
        for rest in rests:
            within = next(at for at, other in enumerate(passed) if other[: len(rest)] == rest)
            yield outputs[within, len(rest) - 1]
